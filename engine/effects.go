package engine

import (
	"context"

	"github.com/tarry-run/tarry/engine/internal/journal"
)

// carry carries out the state's effects in order, and stops at the first that
// fails. Each may have been done before, by a worker that then died.
func (w *worker) carry(ctx context.Context) error {
	for _, f := range w.state.Effects {
		if f.Seq <= w.carried {
			continue
		}
		if err := w.effect(ctx, w.state, f); err != nil {
			w.log.WarnContext(ctx, "an effect failed, and will be tried again", "seq", f.Seq, "error", err)
			return err
		}
		w.carried = f.Seq
	}
	return nil
}

func (e *Engine) effect(ctx context.Context, s *journal.State, f journal.Effect) error {
	switch {
	case f.Announce != nil:
		turn := endedTurn(s, f.Announce)
		return e.notify(ctx, s, f.Seq, Notification{Type: "turn." + turn.Status, Turn: &turn})
	case f.Publish != nil:
		row := approvalRow{Root: s.Session, Question: f.Publish}
		if err := e.project(ctx, row); err != nil {
			return err
		}
		return e.notify(ctx, s, f.Seq, Notification{Type: approvalEvent(f.Publish), Approval: new(row.view())})
	case f.Erase:
		return e.erase(ctx, s)
	default:
		return e.schedule(ctx, choreKey(s.Name, formatSeq(f.Seq)), f.WakeAt, chore{Wake: &s.Name})
	}
}
