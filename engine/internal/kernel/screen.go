package kernel

import (
	"encoding/json"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/engine/turn"
	"github.com/tarry-run/tarry/internal/js/pack"
)

// Screen asks the guards about a step's new calls.
type Screen struct {
	// State is the draft's, which the calls may not be committed in yet.
	State *journal.State
	Rules Rules
	Calls []turn.Call
}

func (*Screen) need() {}

// Verdict is what guards and hooks say of a call: a Denial to give in place of
// running it, or a Warning to give with its result.
type Verdict struct {
	Denial  *tool.Result
	Warning string
}

// fresh reports whether the arguments that a call would run with are still to be screened.
func fresh(c journal.Call) bool {
	return c.Attempts == 0 && !c.Screened && (c.Question == nil || c.Edited())
}

// screen puts the step's new calls to the guards, and reports whether that is done.
func (k *kernel) screen() bool {
	foreign := k.Screens || len(k.Agent.Hooks[pack.PreExecute]) > 0
	need := &Screen{State: k.State, Rules: k.Rules}
	for _, c := range open(k.Turn) {
		if _, known := k.Verdicts[c.ID]; fresh(c) && !known {
			need.Calls = append(need.Calls, turn.Call{ID: c.ID, Name: c.Asked.Name, Input: json.RawMessage(c.Input()), InARow: c.InARow})
		}
	}
	switch {
	case len(need.Calls) == 0:
	case foreign && !k.Empty():
		k.again() // results are not left at the mercy of a user's code
		return false
	default:
		k.plan.Need = need
		return false
	}
	for _, c := range open(k.Turn) {
		switch v := k.Verdicts[c.ID]; {
		case !fresh(c):
		case v.Denial != nil:
			k.finish(c, journal.CallFinished{Content: v.Denial.Content, IsError: v.Denial.IsError, Insisted: k.Turn.Insisted > 0 && c.InARow > 1})
		case v.Warning != "" || foreign:
			k.Emit(&journal.CallScreened{Turn: k.Turn.ID, Call: c.ID, Warning: text(v.Warning)})
		}
	}
	return true
}
