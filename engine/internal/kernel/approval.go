package kernel

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
)

// maxDenials is in how many steps of a turn a person is asked about one tool
// and says no, before they are left in peace.
const maxDenials = 3

// gate decides whether a new call runs, waits for a person or is refused.
func (k *kernel) gate(c journal.Call, t *agent.Tool) {
	r, err := t.Request(c.Asked.Input)
	if err != nil {
		k.refuse(c, "Not run: "+err.Error())
		return
	}
	sum := digest(t.Name, c.Asked.Input)
	switch verdict := k.Agent.Judge(t, r); {
	case verdict == agent.Deny:
		k.refuse(c, "Not run: the agent's policy forbids this call. Asking again will not change that.")
	case !t.ReadOnly && slices.Contains(k.Unknown, sum):
		k.ask(c, r, sum, "An earlier call with these arguments may already have taken effect: its outcome is unknown.")
	case verdict == agent.Allow || k.Session.Permissions == journal.Bypass:
		k.start(c, t)
	default:
		k.ask(c, r, sum, "")
	}
}

// ask puts a call to a person, unless they have already said no to it.
func (k *kernel) ask(c journal.Call, r agent.Request, sum, warning string) {
	t := k.Turn
	denials := map[int]bool{}
	repeated := false
	for _, q := range t.Answered {
		switch {
		case q.Tool != r.Tool || q.Step == t.Steps:
		case q.Status() != journal.Approved:
			denials[q.Step] = true
			repeated = repeated || q.Digest == sum
		case q.Digest == sum && q.Answer.Input != "":
			warning = cmp.Or(warning, "This call was already approved with other arguments, and ran: "+q.Answer.Input)
		}
	}
	switch limit := k.Agent.Limits.PendingApprovals; {
	case repeated || len(denials) >= maxDenials:
		k.finish(c, journal.CallFinished{IsError: true, Insisted: true, Content: fmt.Sprintf(
			"Not run: a person was already asked about %s in this turn and did not approve, so they were not asked again. "+
				"Stop calling it, and tell the user.", r.Tool)})
	case len(k.Questions) >= limit:
		k.refuse(c, fmt.Sprintf("Not run: %d calls are already waiting for approval, which is the limit. Ask again when they are decided.", limit))
	default:
		k.Emit(&journal.Asked{Question: &journal.Question{
			ID:      fmt.Sprintf("%s%011x%.12s", ApprovalPrefix(k.Session.Incarnation), k.Time.UnixMilli(), ident.Derive(c.ID)),
			Journal: k.Name, Seq: k.Seq + 1,
			Session: k.Session.ID, Path: []string{k.Session.Agent}, Turn: t.ID, Step: t.Steps, Call: c.ID,
			Tool: r.Tool, Input: c.Asked.Input, Digest: sum, Type: r.Type, Resource: r.Resource, Warning: warning,
			CreatedAt: k.Time, ExpiresAt: k.Time.Add(k.Agent.Policy.ApprovalTimeout),
		}})
	}
}

// ApprovalPrefix starts the id of every approval under the root session with
// this incarnation, so that they list together, oldest first.
func ApprovalPrefix(incarnation string) string { return "apr_" + ident.Derive(incarnation)[:12] }

// Answer closes an open question.
func Answer(d *journal.Draft, q *journal.Question, a journal.Answer) {
	a.Time = d.Time
	d.Emit(&journal.Answered{ID: q.ID, Asked: q.Seq, Answer: a})
}

// Expire closes the questions whose time has run out.
func Expire(d *journal.Draft) {
	for _, q := range slices.Clone(d.Questions) {
		if !d.Time.Before(q.ExpiresAt) {
			Answer(d, q, journal.Answer{Verdict: journal.Expired})
		}
	}
}

// Edit holds a reviewer's arguments to the schema and the policy, and returns
// them as they will run: empty, if they are the model's after all.
func Edit(a *agent.Agent, q *journal.Question, input string) (string, error) {
	t, _ := a.Tool(q.Tool)
	input, err := t.Check(input)
	if err != nil {
		return "", err
	}
	r, err := t.Request(input)
	if err != nil {
		return "", err
	}
	if a.Judge(t, r) == agent.Deny {
		return "", fmt.Errorf("the agent's policy forbids %s with these arguments", q.Tool)
	}
	if digest(q.Tool, input) == q.Digest {
		return "", nil
	}
	return input, nil
}

// Runs reports whether approving q with input would run what its answer ran.
func Runs(q *journal.Question, input string) bool {
	return digest(q.Tool, cmp.Or(input, q.Input)) == digest(q.Tool, cmp.Or(q.Answer.Input, q.Input))
}

// declined tells the model that a call was not approved.
func declined(q *journal.Question) string {
	if q.Status() != journal.Denied {
		return "Not run: this call needed a person's approval, and nobody gave it in time. Do not repeat it; tell the user."
	}
	text := "Not run: a person reviewed this call and denied it. That is a decision, not an error, so do not repeat it."
	if q.Answer.Reason != "" {
		text += " Their reason: " + q.Answer.Reason
	}
	return text
}

// edited opens the result of a call whose arguments a reviewer changed.
func edited(c journal.Call) string {
	text := fmt.Sprintf("A person changed this call before approving it. You asked for %s, and what ran was %s. "+
		"Their version stands, so do not make the original call.", c.Asked.Input, c.Input())
	if reason := c.Question.Answer.Reason; reason != "" {
		text += " Their reason: " + reason
	}
	return text + "\n\nResult:\n"
}
