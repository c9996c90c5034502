package kernel

import (
	"slices"

	"github.com/tarry-run/tarry/engine/internal/journal"
)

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
	if t.Stopping.Status == journal.Cancelled {
		k.Emit(&journal.Noted{Turn: t.ID, Text: notice("The turn was cancelled here. Do not take it up again unless you are asked to.")})
	}
	end(k.Draft, *t.Stopping)
}

func end(d *journal.Draft, ending journal.Ending) {
	t := d.Turn
	for len(t.Joined) > 0 {
		d.Emit(&journal.TurnEnded{Outcome: journal.Outcome{Turn: t.Joined[0], Generation: t.Generation, Ending: ending, Joined: t.ID}})
	}
	outcome := journal.Outcome{Turn: t.ID, Generation: t.Generation, Ending: ending, Usage: t.Usage, Input: t.Input, State: new(t.State)}
	if !d.Session.IsRoot() {
		outcome.Unknown = slices.Clone(d.Unknown)
	}
	d.Emit(&journal.TurnEnded{Outcome: outcome})
}

// Cancel stops a turn if it is running, and ends it if it is queued.
func Cancel(d *journal.Draft, turn string) {
	cancelled := journal.Ending{Status: journal.Cancelled}
	switch {
	case d.Running(turn):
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
	case t.Starved:
		return false
	case t.Final:
		return !t.Delegating() || steer(s) != nil
	}
	wait := t.Request.Deferred
	return wait == nil || !wait.Timer || !s.Time.Before(wait.Until)
}
