package kernel

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
)

// ChildID matches the ids of child sessions, which callers may not choose.
var ChildID = regexp.MustCompile(`^sub_[0-9a-f]{24}$`)

// spawn makes a child session and gives it its task. Its ids come from the
// call's, so repeating the effect cannot make a second.
func (k *kernel) spawn(c journal.Call) {
	args, parent := arguments[builtin.SpawnArgs](c), k.Session
	switch limit := k.Agent.Limits.Children; {
	case k.Turn.Spawns >= limit:
		k.refuse(c, fmt.Sprintf("Not run: this turn has reached limits.children (%d).", limit))
		return
	case len(parent.Ancestors) >= k.maxDepth():
		k.refuse(c, fmt.Sprintf("Not run: sub-agents may not go deeper than limits.depth allows (%d). Do the task yourself.", k.maxDepth()))
		return
	}
	born := parent
	born.ID, born.Incarnation = "sub_"+ident.Derive("session", c.ID), "inc_"+ident.Derive("incarnation", c.ID)
	born.Agent, born.CreatedAt = args.Agent, k.Time
	born.Ancestors = append(slices.Clip(parent.Ancestors), parent.Link(k.Name.Branch))
	born.Ceiling = journal.Ceiling{ReadOnly: args.ReadOnly || parent.Ceiling.ReadOnly, Strict: args.Tools != nil}
	if args.Tools != nil {
		born.Ceiling.Tools = *args.Tools
	}
	child := journal.Child{ID: born.ID, Agent: born.Agent, Journal: born.Journal(journal.Main)}
	wait := args.Wait == nil || *args.Wait
	switch {
	case !k.assign(&c, &journal.Assigned{Child: child, Born: &born, Task: args.Task}, wait):
	case wait:
		k.Emit(&journal.CallParked{Call: c.ID, Turns: []string{c.ID}})
	default:
		k.finish(c, journal.CallFinished{Content: child.ID})
	}
}

// assign starts c and gives a child a turn, unless no budget is left for one.
func (k *kernel) assign(c *journal.Call, e *journal.Assigned, wait bool) bool {
	share, ok := k.reserve(wait)
	if !ok {
		k.refuse(*c, "Not run: too little of this turn's budget is left to share with a sub-agent.")
		return false
	}
	k.begin(c)
	e.Turn, e.Call = k.Turn.ID, c.ID
	e.Mandate = journal.Mandate{Budget: share, MaxDepth: k.maxDepth(), Unknown: slices.Clone(k.Unknown)}
	if m := k.Turn.Mandate; m != nil {
		e.Mandate.Policies = slices.Clip(m.Policies)
	}
	e.Mandate.Policies = append(e.Mandate.Policies, journal.Generation{Agent: k.Session.Agent, ID: k.Turn.Generation})
	k.Emit(e)
	return true
}

func (k *kernel) maxDepth() int {
	depth := len(k.Session.Ancestors) + k.Agent.Limits.Depth
	if m := k.Turn.Mandate; m != nil {
		return min(depth, m.MaxDepth)
	}
	return depth
}

// child returns the child that a call names, or answers the call.
func (k *kernel) child(c journal.Call, id string) (journal.Child, bool) {
	child, ok := k.Child(id)
	if !ok {
		k.refuse(c, fmt.Sprintf("Not run: you have no sub-agent with the id %.60q.", id))
	}
	return child, ok
}

func (k *kernel) message(c journal.Call) {
	args := arguments[builtin.MessageArgs](c)
	child, ok := k.child(c, args.ID)
	if ok && !slices.Contains(k.Agent.Subagents, child.Agent) {
		k.refuse(c, fmt.Sprintf("Not run: %s is no longer one of your sub-agents.", child.Agent))
	} else if ok && k.assign(&c, &journal.Assigned{Child: child, Task: args.Message}, false) {
		k.finish(c, journal.CallFinished{Content: "Sent. Use wait_agents for the answer."})
	}
}

// cancelChild waits for the child to stop, so that the result says what came of it.
func (k *kernel) cancelChild(c journal.Call) {
	child, ok := k.child(c, arguments[builtin.MessageArgs](c).ID)
	if ok {
		k.begin(&c)
		recall(k.Draft, child.ID)
		k.Emit(&journal.CallParked{Call: c.ID, Turns: k.turnsOf([]string{child.ID})})
	}
}

// recall cancels the turns of one child or, with no id, of all.
func recall(d *journal.Draft, id string) {
	for _, a := range d.Turn.Assignments {
		if a.Ending == nil && !a.Recalled && cmp.Or(id, a.Child.ID) == a.Child.ID {
			d.Emit(&journal.Recalled{Child: a.Child, Turn: a.Turn})
		}
	}
}

// Report takes in a child's outcome, unless it is a repeat or comes too late.
func Report(d *journal.Draft, outcome journal.Outcome) {
	if a := d.Assignment(outcome.Turn); a != nil && a.Ending == nil {
		d.Emit(&journal.Reported{Turn: d.Turn.ID, Child: a.Child, Outcome: outcome})
	}
}
