package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
)

// Decide approves or denies a call. The first decision wins: making the same
// one again returns the approval, and any other is a Conflict that says who won.
func (e *Engine) Decide(ctx context.Context, c Caller, id string, decision Decision) (Approval, error) {
	answer, err := decision.answer(c)
	if err != nil {
		return Approval{}, err
	}
	row, err := e.approval(ctx, c, id)
	if err != nil {
		return Approval{}, err
	}
	asked := row.Question
	r, err := e.deliver(ctx, input{to: asked.Journal, apply: func(d *journal.Draft) error {
		kernel.Expire(d)
		q, answer := d.Question(id), answer
		if q == nil {
			return nil
		}
		if answer.Input != "" {
			a, err := e.generation(ctx, d.Session.Agent, d.Turn.Generation)
			if err != nil {
				return err
			}
			if answer.Input, err = kernel.Edit(a, q, answer.Input); err != nil {
				return invalid("input", "%v", err)
			}
		}
		kernel.Answer(d, q, answer)
		return nil
	}})
	if errors.Is(err, errGone) {
		err = errNoApproval(id)
	}
	if err != nil {
		return Approval{}, err
	}
	if row.Question, err = e.answered(ctx, r.State, asked); err != nil {
		return Approval{}, err
	}
	// The worker will do this too, but the caller may list approvals before then.
	if err := e.project(ctx, row); err != nil {
		e.log.WarnContext(ctx, "an approval's record is left for its worker", "approval", id, "error", err)
	}
	if q := row.Question; q.Status() != answer.Verdict || answer.Verdict == journal.Approved && !kernel.Runs(q, answer.Input) {
		return row.view(), errDecided(q)
	}
	return row.view(), nil
}

func (d Decision) answer(c Caller) (journal.Answer, error) {
	a := journal.Answer{Reason: d.Reason, By: cmp.Or(d.DecidedBy, c.Key), Key: c.Key}
	switch d.Decision {
	case "approve":
		a.Verdict = journal.Approved
	case "deny":
		a.Verdict = journal.Denied
	default:
		return a, invalid("decision", "%.40q is not approve or deny", d.Decision)
	}
	if given(d.Input) {
		if a.Verdict == journal.Denied {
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

// answered returns a question that is closed in s, with its answer.
func (e *Engine) answered(ctx context.Context, s *journal.State, q *journal.Question) (*journal.Question, error) {
	if q.Answer != nil {
		return q, nil
	}
	if s.Turn != nil {
		for _, closed := range s.Turn.Answered {
			if closed.ID == q.ID {
				return closed, nil
			}
		}
	}
	for r, err := range e.journals.Scan(ctx, q.Journal, q.Seq) {
		if err != nil {
			return nil, err
		}
		if event, ok := r.Event.(*journal.Answered); ok && event.ID == q.ID {
			return q.With(event.Answer), nil
		}
	}
	return nil, fmt.Errorf("read %s: approval %s is neither open nor answered", q.Journal, q.ID)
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
