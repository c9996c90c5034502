package agent

import (
	"errors"
	"maps"
	"slices"

	"github.com/tarry-run/tarry/engine/internal/schema"
)

// maxRules bounds each of allow, ask and deny.
const maxRules = 1024

// Verdict is what a policy says about a call. A greater one is stricter, so max
// combines the verdicts of several policies.
type Verdict int

// The verdicts.
const (
	// Unmatched means that no rule speaks of the call.
	Unmatched Verdict = iota
	// Allow runs the call.
	Allow
	// Ask runs it after an approval.
	Ask
	// AskWhen is Ask because of the call's arguments, so the approval can never
	// be remembered for other calls.
	AskWhen
	// Deny refuses it.
	Deny
)

func (v Verdict) String() string {
	return [...]string{"unmatched", "allow", "ask", "ask-when", "deny"}[v]
}

// Judge decides a call to one of the agent's tools: by the rules, and if none
// matches, by letting a read-only or built-in tool run and applying the default
// to any other. It never returns Unmatched.
func (a *Agent) Judge(t *Tool, r Request) Verdict {
	if verdict := a.Policy.Match(r); verdict != Unmatched {
		return verdict
	}
	if t.ReadOnly || t.Builtin {
		return Allow
	}
	return a.Policy.fallback
}

// Match returns the strictest verdict of the rules that match r.
func (p *Policy) Match(r Request) Verdict {
	verdict := Unmatched
	for _, rule := range p.rules {
		if rule.verdict > verdict && rule.matchesCall(r) && rule.matchesInput(r.Input) {
			verdict = rule.verdict
		}
	}
	return verdict
}

// Forbids reports whether a rule denies every call to t, whatever its arguments.
func (p *Policy) Forbids(t *Tool) bool {
	return slices.ContainsFunc(p.rules, func(r rule) bool {
		return r.verdict == Deny && r.when == nil && r.resource.String() == matchAll && r.matchesName(t.Name, t.permission.kind)
	})
}

var matchAll = glob("*").String()

// matchesInput reports whether the arguments meet the rule's when. Arguments that it
// cannot check, or read as the tool might, count against the call.
func (r rule) matchesInput(input string) bool {
	if r.when == nil {
		return true
	}
	value, err := schema.Parse(input)
	if err != nil {
		return r.verdict != Allow
	}
	if err = r.when.Validate(value); errors.Is(err, schema.ErrTooCostly) || r.when.CheckCase(value) != nil {
		return r.verdict != Allow
	}
	return err == nil
}

func (p *Policy) read(f field, tools []Tool) {
	rules := func(verdict Verdict) func(field) {
		return func(f field) {
			for _, item := range f.listUpTo(maxRules) {
				p.rules = append(p.rules, readRule(item, verdict, tools))
			}
		}
	}
	f.mapping(keys{
		"allow":            rules(Allow),
		"ask":              rules(Ask),
		"deny":             rules(Deny),
		"default":          func(f field) { p.fallback = readVerdict(f) },
		"approval_timeout": func(f field) { p.ApprovalTimeout = f.duration(maxApprovalTimeout) },
	})
}

func readVerdict(f field) Verdict {
	verdicts := map[string]Verdict{"allow": Allow, "ask": Ask, "deny": Deny}
	word := f.text()
	verdict, ok := verdicts[word]
	if !ok {
		f.unreadable("unknown value %.60q; %s", word, suggest(word, slices.Sorted(maps.Keys(verdicts))))
	}
	return verdict
}
