package kernel

import (
	"encoding/json"

	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/journal"
)

// perform carries out a built-in call that needs nothing but the journal, in the
// commit that starts it. It reports whether c was one.
func (k *kernel) perform(c journal.Call) bool {
	switch c.Asked.Name {
	case builtin.Tasks.Name:
		k.begin(&c)
		k.Emit(&journal.TasksSet{Turn: k.Turn.ID, Tasks: arguments[builtin.TasksArgs](c).Render()})
		k.finish(c, journal.CallFinished{Content: "Your task list is updated."})
	case builtin.AskUser.Name:
		k.await(c, journal.Input, k.approvalTimeout())
	case builtin.SpawnAgent:
		k.spawn(c)
	case builtin.WaitAgents:
		k.waitChildren(c)
	case builtin.MessageAgent:
		k.message(c)
	case builtin.CancelAgent:
		k.cancelChild(c)
	default:
		return false
	}
	return true
}

// arguments decodes the input of a built-in call, which has passed its schema.
func arguments[Args any](c journal.Call) (args Args) {
	_ = json.Unmarshal([]byte(c.Input()), &args)
	return args
}
