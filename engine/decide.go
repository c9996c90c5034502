package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
)

// Decide approves or denies a call. The first decision wins: making the same
// one again returns the approval, and any other is a Conflict that says who won.
func (qm *questionManager) Decide(ctx context.Context, c Caller, id string, decision Decision) (Approval, error) {
	answer, err := parseDecision(decision, c)
	if err != nil {
		return Approval{}, err
	}
	row, err := qm.approval(ctx, c, id)
	if err != nil {
		return Approval{}, err
	}
	row.Question, err = qm.settle(ctx, row, func(d *journal.Draft, q *journal.Question) error {
		answer := answer
		if answer.Input != "" {
			rules, err := qm.catalog.rules(ctx, d.State)
			if err != nil {
				return err
			}
			if answer.Input, err = kernel.CheckEdit(d.State, rules, q, answer.Input); err != nil {
				return invalid("input", "%v", err)
			}
		}
		answer.Remember = answer.Remember && q.Rememberable && answer.Input == ""
		kernel.Answer(d, q, answer)
		return nil
	})
	if errors.Is(err, errGone) {
		err = errNoApproval(id)
	}
	if err != nil {
		return Approval{}, err
	}
	if q := row.Question; q.Status() != answer.Status || answer.Status == journal.Approved && !kernel.SameInput(q, answer.Input) {
		return approvalView(row), errDecided(q)
	}
	return approvalView(row), nil
}

// parseDecision checks a decision, and returns it as the journal will have it.
func parseDecision(d Decision, c Caller) (journal.Answer, error) {
	a := journal.Answer{Reason: d.Reason, By: cmp.Or(d.DecidedBy, c.Key), Key: c.Key}
	switch d.Decision {
	case "approve":
		a.Status, a.Remember = journal.Approved, d.Remember
	case "deny":
		a.Status = journal.Denied
	default:
		return a, invalid("decision", "%.40q is not approve or deny", d.Decision)
	}
	if given(d.Input) {
		if a.Status == journal.Denied {
			return a, invalid("input", "only an approval can change the arguments")
		}
		input, err := object("input", d.Input, maxInput)
		if err != nil {
			return a, err
		}
		a.Input = string(input)
	}
	return a, cmp.Or(checkText("reason", d.Reason, maxReason), checkLine("decided_by", d.DecidedBy, maxUser))
}

func errDecided(q *journal.Question) error {
	how := string(q.Status())
	if q.Answer.Input != "" {
		how += ", with changed arguments,"
	}
	if q.Answer.By != "" {
		how += " by " + q.Answer.By
	}
	return refuse(Conflict, "already_decided", "approval %s was already %s at %s", q.ID, how, q.Answer.Time.Format("2006-01-02 15:04:05 MST"))
}
