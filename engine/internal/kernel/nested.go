package kernel

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/journal"
)

var errStopped = errors.New("the turn has stopped")

// Nest holds a package's call to the ceiling and the policy, as a model's would
// be, and returns its tool and the event that would start it. It cannot wait, so
// what needs a person or a child is an error.
func Nest(s *journal.State, r Rules, turn, scope, id, name, input string) (*agent.Tool, *journal.NestedStarted, error) {
	if !live(s, turn) {
		return nil, nil, errStopped
	}
	t, ok := r.Agent.Tool(name)
	if !ok || !r.permits(s.Session, t) || slices.Contains(s.Turn.Hidden, name) {
		return nil, nil, fmt.Errorf("there is no tool named %.80q", name)
	}
	input, err := t.Check(input)
	if err != nil {
		return nil, nil, err
	}
	request, err := t.Request(input)
	if err != nil {
		return nil, nil, err
	}
	e := &journal.NestedStarted{Turn: turn, Call: id, Input: input, Nested: journal.Nested{Scope: scope, Name: name, Digest: digest(name, input), Idempotent: t.Idempotent}}
	earlier, repeat := s.Turn.Nested[id]
	_, granted := s.Granted(request.Type, request.Resource)
	switch verdict := r.judge(t, request); {
	case repeat && earlier.Digest != e.Digest:
		err = errors.New("this callId was already used for another call")
	case repeat:
	case verdict == agent.Deny:
		err = errors.New("policy forbids this call")
	case t.Client || t.Builtin && builtin.Performed(name):
		err = fmt.Errorf("%s is for the model alone", name)
	case !t.ReadOnly && doubted(s, e.Digest):
		err = errors.New("the same call may already have taken effect, so it needs an approval, which a package cannot wait for")
	case verdict != agent.Allow && s.Session.Permissions != journal.Bypass && (verdict != agent.Ask || !granted):
		err = errors.New("this call needs an approval, which a package cannot wait for")
	case s.Turn.CallCount >= r.Agent.Limits.ToolCalls:
		err = fmt.Errorf("the turn has reached limits.tool_calls (%d)", r.Agent.Limits.ToolCalls)
	}
	return t, e, err
}

// doubted reports whether a call like this one has an unknown outcome.
func doubted(s *journal.State, digest string) bool { return slices.Contains(s.Unknown, digest) }

func live(s *journal.State, turn string) bool {
	return s.Turn != nil && s.Turn.ID == turn && s.Turn.Stopping == nil
}

// Affords says why a package may not use the model now, if it may not.
func Affords(s *journal.State, r Rules, turn string) error {
	if !live(s, turn) {
		return errStopped
	}
	k := &kernel{Draft: &journal.Draft{State: s}, Situation: Situation{Rules: r}}
	if tokens, cost := k.left(); tokens <= 0 || k.budget().CostUSD > 0 && cost <= 0 {
		return errors.New("the turn's budget is used up")
	}
	return nil
}
