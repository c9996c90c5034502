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
	_, granted := k.Granted(r.Type, r.Resource)
	q := journal.Question{Kind: journal.Approval, Digest: sum, Type: r.Type, Resource: r.Resource}
	switch verdict := k.judge(t, r); {
	case verdict == agent.Deny:
		k.refuse(c, "Not run: policy forbids this call. Asking again will not change that.")
	case !t.ReadOnly && slices.Contains(k.Unknown, sum):
		q.Warning = "An earlier call with these arguments may already have taken effect: its outcome is unknown."
		k.ask(c, q)
	case verdict == agent.Allow || k.Session.Permissions == journal.Bypass || verdict == agent.Ask && granted:
		k.start(c, t)
	default:
		q.Rememberable = verdict == agent.Ask
		k.ask(c, q)
	}
}

// ask puts a call to a person, unless they have already said no to it.
func (k *kernel) ask(c journal.Call, q journal.Question) {
	denials := map[int]bool{}
	repeated := false
	for _, earlier := range k.Turn.Answered {
		switch status := earlier.Status(); {
		case earlier.Kind != journal.Approval || earlier.Tool != c.Asked.Name || earlier.Step == k.Turn.Steps:
		case status == journal.Denied || status == journal.Expired:
			denials[earlier.Step] = true
			repeated = repeated || earlier.Digest == q.Digest
		case earlier.Digest == q.Digest && earlier.Answer.Input != "":
			q.Warning = cmp.Or(q.Warning, "This call was already approved with other arguments, and ran: "+earlier.Answer.Input)
		}
	}
	switch {
	case repeated || len(denials) >= maxDenials:
		k.finish(c, journal.CallFinished{IsError: true, Insisted: true, Content: fmt.Sprintf(
			"Not run: a person was already asked about %s in this turn and did not approve, so they were not asked again. "+
				"Stop calling it, and tell the user.", c.Asked.Name)})
	case !k.full(c):
		root := k.Session.Root(journal.Main).Journal
		q.ID = fmt.Sprintf("%s%011x%.12s", ApprovalPrefix(root.Incarnation), k.Time.UnixMilli(), ident.Derive(c.ID))
		k.pose(c, q, k.approvalTimeout())
	}
}

// ApprovalPrefix starts the id of every approval under the root session with
// this incarnation, so that they list together, oldest first.
func ApprovalPrefix(incarnation string) string { return "apr_" + ident.Derive(incarnation)[:12] }

// Edit holds a reviewer's arguments to the schema and the policy, and returns
// them as they will run: empty, if they are the model's after all.
func Edit(rules Rules, q *journal.Question, input string) (string, error) {
	t, _ := rules.Agent.Tool(q.Tool)
	input, err := t.Check(input)
	if err != nil {
		return "", err
	}
	r, err := t.Request(input)
	if err != nil {
		return "", err
	}
	if rules.judge(t, r) == agent.Deny {
		return "", fmt.Errorf("policy forbids %s with these arguments", q.Tool)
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
	if q.Status() == journal.Refused {
		return "Not run: " + q.Answer.Reason
	}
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
