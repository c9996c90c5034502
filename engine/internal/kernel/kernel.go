// Package kernel decides what a branch does next. It does no I/O and reads no
// clock: it emits events into a draft, and returns what to do once that draft
// is committed. Start at Advance.
package kernel

import (
	"fmt"
	"time"

	"github.com/tarry-run/tarry/engine/internal/journal"
)

// maxAttempts is how often one step or call may start.
const maxAttempts = 5

// Situation is what a worker knows and the journal does not.
type Situation struct {
	// Rules are those of the running turn, if there is one.
	Rules
	// Results came back from actions, and are not yet committed.
	Results []Result
	// Flying holds the ids of the actions that this worker is waiting for.
	// One that the journal shows started, and that is neither here nor in
	// Results, died with another worker.
	Flying map[string]bool
	// Room is the longest timeout that an action may have to be started.
	Room time.Duration

	// Prepares says that each step needs a Preparation, and Screens that a
	// Screen runs a user's code.
	Prepares, Screens bool

	// Admission answers an Admit, and Preparation a Prepare.
	Admission   *Admission
	Preparation *Preparation
	// Verdicts answer a Screen, by call.
	Verdicts map[string]Verdict
}

// Plan is what to do with a draft.
type Plan struct {
	// Need, if set, is something to find out first. The draft is unfinished:
	// drop it, put the answer in the Situation, and advance again.
	Need Need
	// Start lists the actions to begin once the draft is committed.
	Start []Action
	// Interrupt asks for the actions in flight to be stopped.
	Interrupt bool
	// Until, if set, is a time at which to advance again.
	Until time.Time
	// HandOver says that an action was left for a worker with more Room.
	HandOver bool
}

// Need is an *Admit, a *Prepare or a *Screen.
type Need interface{ need() }

// Action is an *Ask, a *Run or a *Check.
type Action interface {
	// ID is the action's key in Situation.Flying.
	ID() string
}

// Result is a *Replied, a *Returned or a *Checked.
type Result interface {
	// ID is that of the action.
	ID() string
	record(*kernel)
}

// kernel is one call of Advance.
type kernel struct {
	*journal.Draft
	Situation
	plan Plan
}

// Advance records the results in hand, and takes the branch as far as it can go
// without acting. This is the agent loop.
func Advance(d *journal.Draft, s Situation) Plan {
	if d.Deleted {
		return Plan{Interrupt: true}
	}
	k := &kernel{Draft: d, Situation: s}
	for _, r := range s.Results {
		r.record(k)
	}
	Expire(d)
	for k.plan.Need == nil {
		before := d.Seq
		switch t := d.Turn; {
		case t == nil:
			k.admit(next(d.State))
		case t.Stopping != nil:
			k.windUp()
		case len(t.Calls) > 0:
			k.dispatch()
		case t.Final:
			k.conclude()
		default:
			k.step()
		}
		if d.Seq == before || k.plan.Until.Equal(d.Time) {
			break
		}
	}
	return k.plan
}

// flying reports whether an action is in flight, or will be after this commit.
func (k *kernel) flying(id string) bool {
	for _, a := range k.plan.Start {
		if a.ID() == id {
			return true
		}
	}
	return k.Flying[id]
}

// fits reports whether this worker has time for an action.
func (k *kernel) fits(timeout time.Duration) bool {
	k.plan.HandOver = k.plan.HandOver || timeout > k.Room
	return timeout <= k.Room
}

// again has the draft committed as it is, and Advance called once more.
func (k *kernel) again() { k.plan.Until = k.Time }

// fail stops the running turn with an error.
func (k *kernel) fail(code, format string, args ...any) {
	Stop(k.Draft, journal.Ending{Status: journal.Failed, Code: code, Message: fmt.Sprintf(format, args...)})
}
