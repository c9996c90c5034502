package kernel

import (
	"slices"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/journal"
)

// decision is what policy says about one call.
type decision int

const (
	deny decision = iota
	allow
	// askRememberable needs an approval, which may then cover later calls of the
	// same type and resource.
	askRememberable
	// askOnce needs an approval because of the call's arguments.
	askOnce
	// askUnknown needs an approval because the same call may already have taken effect.
	askUnknown
)

// decide is the one place where policy is decided: for a model's call, a package's
// and a reviewer's edit. The input must have passed the tool's schema.
//
// The order of the cases is the rule. Nothing overrides a denial, and neither
// bypass nor a remembered approval repeats a call whose outcome is unknown.
func (r Rules) decide(s *journal.State, t *agent.Tool, input string) (decision, agent.Request, error) {
	req, err := t.Request(input)
	if err != nil {
		return deny, req, err
	}
	// Of an ancestor's policy only the ask and deny rules come down. Its allow
	// rules and its default are for its own tools.
	verdict := r.Agent.Judge(t, req)
	for _, a := range r.Ancestors {
		verdict = max(verdict, a.Policy.Match(req))
	}
	_, granted := s.Granted(req.Type, req.Resource)
	switch {
	case verdict == agent.Deny:
		return deny, req, nil
	case !t.ReadOnly && slices.Contains(s.Unknown, digest(t.Name, input)):
		return askUnknown, req, nil
	case verdict == agent.Allow, s.Session.Permissions == journal.PermissionsBypass, verdict == agent.Ask && granted:
		return allow, req, nil
	case verdict == agent.Ask:
		return askRememberable, req, nil
	}
	return askOnce, req, nil
}
