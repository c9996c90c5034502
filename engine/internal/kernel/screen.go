package kernel

import (
	"encoding/json"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/turn"
)

// Screen asks the guards about a step's new calls.
type Screen struct {
	// State is the draft's, which the calls may not be committed in yet.
	State *journal.State
	Rules Rules
	Calls []turn.Call
}

func (*Screen) need() {}

// fresh reports whether nothing has been decided about a call.
func fresh(c journal.Call) bool { return c.Attempts == 0 && c.Question == nil && !c.Screened }

// screen puts the step's new calls to the guards, and reports whether that is done.
func (k *kernel) screen() bool {
	need := &Screen{State: k.State, Rules: k.Rules}
	for _, c := range open(k.Turn) {
		if _, known := k.Verdicts[c.ID]; fresh(c) && !known {
			need.Calls = append(need.Calls, turn.Call{ID: c.ID, Name: c.Asked.Name, Input: json.RawMessage(c.Asked.Input), InARow: c.InARow})
		}
	}
	switch {
	case len(need.Calls) == 0:
	case k.Screens && !k.Empty():
		k.again() // results are not left at the mercy of a user's code
		return false
	default:
		k.plan.Need = need
		return false
	}
	for _, c := range open(k.Turn) {
		switch v := k.Verdicts[c.ID]; {
		case !fresh(c):
		case v.Block:
			k.refuse(c, "Not run: "+v.Message)
		case v.Message != "" || k.Screens:
			k.Emit(&journal.CallScreened{Turn: k.Turn.ID, Call: c.ID, Warning: text(v.Message)})
		}
	}
	return true
}
