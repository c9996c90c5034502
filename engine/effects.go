package engine

import (
	"context"
	"fmt"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/engine/internal/deliver"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/internal/notify"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/internal/view"
)

// carry carries out the state's effects in order, and stops at the first that
// fails. Each may have been done before, by a worker that then died.
func (w *worker) carry(ctx context.Context) error {
	for _, f := range w.state.Effects {
		if f.Seq <= w.carried {
			continue
		}
		err := w.effects.Execute(ctx, w.state, f)
		if err == nil && f.Announce != nil {
			err = w.after(ctx, f.Announce)
		}
		if err != nil {
			w.log.WarnContext(ctx, "an effect failed, and will be tried again", "seq", f.Seq, "error", err)
			return err
		}
		w.carried = f.Seq
	}
	return nil
}

// executor carries out effects.
type executor struct {
	db        *records.DB
	courier   *deliver.Courier
	notifier  *notify.Sender
	sessions  *sessionManager
	questions *questionManager
}

// Execute carries out one of the effects of s. Repeating it does no harm.
func (ex *executor) Execute(ctx context.Context, s *journal.State, f journal.Effect) error {
	switch root := s.Session.IsRoot(); {
	case f.Announce != nil && root:
		turn := view.EndedTurn(s, f.Announce)
		return ex.notifier.Event(ctx, s, f.Seq, api.Notification{Type: "turn." + turn.Status, Turn: &turn})
	case f.Announce != nil:
		return ex.courier.Post(ctx, deliver.Input{To: s.Session.Parent().Journal, Apply: deliver.Always(func(d *journal.Draft) { kernel.Report(d, *f.Announce) })})
	case f.Publish != nil && root:
		return ex.publish(ctx, s, f.Seq, f.Publish)
	case f.Publish != nil:
		return ex.questions.forward(ctx, s.Session.Root(s.Name.Branch).Journal, f.Publish)
	case f.Intercept != nil:
		return ex.courier.Post(ctx, deliver.Input{To: f.Intercept.Journal, Apply: deliver.Always(func(d *journal.Draft) {
			kernel.Expire(d)
			if q := d.Question(f.Intercept.ID); q != nil {
				kernel.Answer(d, q, f.Intercept.Answer)
			}
		})})
	case f.Assign != nil:
		return ex.assign(ctx, s, f.Assign)
	case f.CancelChild != nil:
		return ex.courier.Post(ctx, deliver.Input{To: f.CancelChild.Child.Journal, Apply: deliver.Always(func(d *journal.Draft) { kernel.Cancel(d, f.CancelChild.Turn) })})
	case f.Merge != nil:
		_, err := ex.sessions.handOn(ctx, s.Session, s.Name.Branch, f.Merge)
		return err
	case !f.Retain.IsZero():
		return ex.sessions.retain(ctx, s.Session, f.Retain)
	case f.Erase:
		return ex.sessions.erase(ctx, s)
	case !f.WakeAt.IsZero():
		return ex.db.SetTimer(ctx, records.TimerKey(s.Name, view.FormatSeq(f.Seq)), f.WakeAt, records.Timer{Wake: &s.Name})
	}
	return fmt.Errorf("the effect of event %d was %w", f.Seq, codec.ErrNewer)
}

// publish shows a root's question, or a descendant's, to the people who can answer.
func (ex *executor) publish(ctx context.Context, s *journal.State, seq uint64, q *journal.Question) error {
	row := records.Question{Root: s.Session, Branch: s.Name.Branch, Question: q}
	if err := ex.questions.project(ctx, row); err != nil {
		return err
	}
	n := api.Notification{Type: view.QuestionEvent(q)}
	switch {
	case q.Kind == journal.KindApproval:
		n.Approval = new(view.Approval(row))
	case q.Kind != journal.KindCallback && q.Answer == nil && s.Question(q.ID) != nil && s.Turn != nil:
		// It is being listed right now, so the turn may show it.
		listed := *s
		listed.EffectsDone = s.Seq
		turn, _ := view.LiveTurn(&listed, s.Turn.ID)
		n.Turn, n.Request = &turn, new(view.Wait(q))
	default:
		return nil
	}
	return ex.notifier.Event(ctx, s, seq, n)
}
