package kernel

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/ledger"
)

// Admit asks what a queued turn starts with.
type Admit struct {
	Queued *journal.TurnQueued
}

func (*Admit) need() {}

// Admission is the answer to an Admit.
type Admission struct {
	Turn string
	// Rules have the current generation, which the turn will keep.
	Rules
	// Refusal, if set, ends the turn before it starts.
	Refusal *journal.Ending
}

// admit starts the oldest queued turn.
func (k *kernel) admit() {
	if len(k.Inbox) == 0 {
		return
	}
	q, a := k.Inbox[0], k.Admission
	if a == nil || a.Turn != q.Turn {
		// An admission is for one turn, so one that has just ended is
		// committed before the next is asked about.
		if k.Empty() {
			k.plan.Need = &Admit{Queued: q}
		} else {
			k.again()
		}
		return
	}
	k.Rules = a.Rules
	if refusal := cmp.Or(a.Refusal, k.checkContext(q)); refusal != nil {
		k.Emit(&journal.TurnEnded{Outcome: journal.Outcome{Turn: q.Turn, Ending: *refusal}})
		return
	}
	k.Emit(&journal.TurnStarted{Turn: q.Turn, Queued: q.Seq, Generation: a.Agent.Generation})
}

// MaxBlocks is how many blocks callers may set. It leaves room for the engine's own.
const MaxBlocks = ledger.MaxEvents - 16

// checkContext keeps out context that is too large, as it would outlive its turn.
func (k *kernel) checkContext(q *journal.TurnQueued) *journal.Ending {
	if len(q.Context) == 0 {
		return nil
	}
	blocks := k.Window.WithContext(q.Context)
	_, err := ledger.State{}.Reconcile(ledger.Input{Blocks: k.blocks(blocks, nil)})
	if len(blocks) > MaxBlocks {
		err = fmt.Errorf("the branch would have %d blocks of context, and the limit is %d", len(blocks), MaxBlocks)
	}
	if err != nil {
		return &journal.Ending{Status: journal.Failed, Code: "context_too_large", Message: err.Error()}
	}
	return nil
}

// Stop fixes how the running turn ends, and withdraws its questions in the same
// commit, so that no reviewer is told that a doomed call was approved. A turn
// that is already stopping keeps its ending.
func Stop(d *journal.Draft, ending journal.Ending) {
	if d.Turn.Stopping != nil {
		return
	}
	d.Emit(&journal.TurnStopping{Turn: d.Turn.ID, Ending: ending})
	for _, q := range Own(d.State) {
		Answer(d, q, journal.Answer{Verdict: journal.Withdrawn})
	}
	recall(d, "")
}

// windUp ends a stopping turn once nothing is in flight and every child has
// stopped. Every call gets a result, so the next turn can use the conversation.
func (k *kernel) windUp() {
	t := k.Turn
	for _, c := range open(t) {
		if !k.flying(c.ID) && (c.Parked == nil || !t.Delegating()) {
			k.abandon(c)
		}
	}
	if len(t.Calls) > 0 || k.flying(askID) || t.Delegating() {
		k.plan.Interrupt = true
		return
	}
	end(k.Draft, *t.Stopping)
}

func end(d *journal.Draft, ending journal.Ending) {
	t := d.Turn
	d.Emit(&journal.TurnEnded{Outcome: journal.Outcome{Turn: t.ID, Generation: t.Generation, Ending: ending, Usage: t.Usage}})
}

// Cancel stops a turn if it is running, and ends it if it is queued.
func Cancel(d *journal.Draft, turn string) {
	cancelled := journal.Ending{Status: journal.Cancelled}
	switch {
	case d.Turn != nil && d.Turn.ID == turn:
		Stop(d, cancelled)
	case d.Queued(turn) != nil:
		d.Emit(&journal.TurnEnded{Outcome: journal.Outcome{Turn: turn, Ending: cancelled}})
	}
}

// Abort ends the running turn, or else the oldest queued one, without waiting
// for a worker or a child. The draft must fence any worker out.
func Abort(d *journal.Draft, ending journal.Ending) {
	if d.Turn == nil {
		d.Emit(&journal.TurnEnded{Outcome: journal.Outcome{Turn: d.Inbox[0].Turn, Ending: ending}})
		return
	}
	Stop(d, ending)
	for _, c := range open(d.Turn) {
		(&kernel{Draft: d}).abandon(c)
	}
	end(d, *d.Turn.Stopping)
}

// Delete cancels every turn and closes the branch.
func Delete(d *journal.Draft) {
	if d.Deleted {
		return
	}
	for d.Turn != nil || len(d.Inbox) > 0 {
		Abort(d, journal.Ending{Status: journal.Cancelled})
	}
	d.Emit(&journal.SessionDeleted{})
}

// Runnable reports whether a worker has a step or a call to start or finish at
// the state's time. A branch that is not runnable is idle, or waits for
// something that will wake it.
func Runnable(s *journal.State) bool {
	t := s.Turn
	switch {
	case t == nil:
		return len(s.Inbox) > 0
	case t.Stopping != nil:
		return !t.Delegating() || slices.ContainsFunc(open(t), func(c journal.Call) bool { return c.Parked == nil })
	case len(t.Calls) > 0:
		return slices.ContainsFunc(open(t), func(c journal.Call) bool {
			if q := c.Open(); q != nil {
				return !s.Time.Before(q.ExpiresAt)
			}
			return c.Parked == nil || joined(s, c.Parked)
		})
	case t.Final:
		return !t.Delegating()
	}
	wait := t.Request.Deferred
	return wait == nil || !wait.Timer || !s.Time.Before(wait.Until)
}
