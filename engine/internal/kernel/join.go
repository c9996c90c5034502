package kernel

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/tool"
)

func (k *kernel) waitChildren(c journal.Call) {
	args := arguments[builtin.WaitArgs](c)
	for _, id := range args.IDs {
		if _, ok := k.child(c, id); !ok {
			return
		}
	}
	k.begin(&c)
	if turns := k.turnsOf(args.IDs); len(turns) > 0 {
		k.Emit(&journal.CallParked{Call: c.ID, Turns: turns, Mode: args.Mode})
	} else {
		k.finish(c, journal.CallFinished{Content: "No sub-agent is working, and you have had every answer."})
	}
}

// turnsOf returns the turns of these children, or of all, whose endings the
// model has not seen. A named child with none is represented by its last.
func (k *kernel) turnsOf(ids []string) (turns []string) {
	covered := map[string]bool{}
	for _, a := range slices.Backward(k.Turn.Assignments) {
		named := slices.Contains(ids, a.Child.ID)
		if !a.Seen && (named || len(ids) == 0) || named && !covered[a.Child.ID] {
			turns, covered[a.Child.ID] = append(turns, a.Turn), true
		}
	}
	slices.Reverse(turns)
	return turns
}

// joined reports whether a parked call's wait is over.
func joined(s *journal.State, p *journal.CallParked) bool {
	ended := 0
	for _, turn := range p.Turns {
		if a := s.Assignment(turn); a.Ending != nil {
			if ended++; !a.Seen && (p.Mode == "any" || p.Mode == "first_error" && a.Ending.Status != journal.Completed) {
				return true
			}
		}
	}
	return ended == len(p.Turns)
}

// resume answers a parked call with what its children have come to.
func (k *kernel) resume(c journal.Call) {
	e := journal.CallFinished{}
	e.Content, e.Saw = k.standing(c.Parked.Turns, tool.MaxResult)
	if a := k.Assignment(c.ID); a != nil && c.Asked.Name == builtin.SpawnAgent {
		// With no ending, the turn is being aborted and the child has been recalled.
		switch ending := cmp.Or(a.Ending, &journal.Ending{}); ending.Status {
		case journal.Completed:
			e.Content = cmp.Or(ending.OutputJSON, ending.Output)
		case journal.Failed:
			e.Content, e.IsError = fmt.Sprintf("The sub-agent %s failed (%s): %s. It may have done part of its task.", a.Child.Agent, ending.Code, ending.Message), true
		default:
			e.Content, e.IsError = fmt.Sprintf("The sub-agent %s was cancelled. It may have done part of its task.", a.Child.Agent), true
		}
	}
	k.finish(c, e)
}

// standing describes children's turns to the model, and says which have ended.
func (k *kernel) standing(turns []string, limit int) (text string, ended []string) {
	type entry struct {
		ID     string `json:"id"`
		Agent  string `json:"agent"`
		Status string `json:"status"`
		Output string `json:"output,omitempty"`
		Error  string `json:"error,omitempty"`
	}
	entries := []entry{}
	for _, turn := range turns {
		a := k.Assignment(turn)
		e := entry{ID: a.Child.ID, Agent: a.Child.Agent, Status: "running"}
		if a.Ending != nil {
			e.Status, e.Output, e.Error = string(a.Ending.Status), clip(cmp.Or(a.Ending.OutputJSON, a.Ending.Output), max(limit/len(turns), 100)), a.Ending.Message
			ended = append(ended, turn)
		}
		entries = append(entries, e)
	}
	data, _ := codec.Marshal(entries) // strings always encode
	return string(data), ended
}

// gather holds back a model's answer until it has heard from every child, and
// reports whether it did.
func (k *kernel) gather() bool {
	unseen := k.turnsOf(nil)
	if len(unseen) > 0 && !k.Turn.Delegating() {
		text, _ := k.standing(unseen, k.resultLimit())
		k.Emit(&journal.Noted{Turn: k.Turn.ID, Saw: unseen, Text: notice(
			"You answered before you had heard from these sub-agents, so your answer was held back. " +
				"Give it again, in the light of what they say. If one is shortened, wait_agents with its id has all of it.\n" + text)})
	}
	return len(unseen) > 0
}
