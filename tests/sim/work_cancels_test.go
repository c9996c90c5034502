package sim

import (
	"context"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine"
)

// cancelTurns cancels some turns as they start or run, and races the reviewers
// for others.
func cancelTurns(w *world) {
	for _, t := range w.turns {
		if w.chance(0.12) {
			w.after(t.at+w.upTo(pick(w, 300*time.Millisecond, 5*time.Second)), func() { w.cancel(t) })
		}
	}
	w.onApproval(func(s *session, _ engine.Approval) {
		if t := pick(w, w.turns...); t.session == s && w.chance(0.3) {
			w.after(w.upTo(100*time.Millisecond), func() { w.cancel(t) })
		}
	})
}

func (w *world) cancel(t *turn) {
	t.cancelled = true
	request(w, "cancel "+t.name(), func(ctx context.Context, e *engine.Engine) (engine.Turn, error) {
		return e.Cancel(ctx, t.session.caller(), t.ref(), t.id)
	}, func(view engine.Turn, refusal *engine.Error) {
		if refusal != nil {
			if refusal.Kind != engine.NotFound {
				w.failf("P1", "cancelling %s was refused: %v", t.name(), refusal)
			}
			return
		}
		w.believe(t, view)
		w.finally(func(h *history) {
			stopped := func(end engine.Turn) bool { return end.Status != "completed" }
			if !view.Ended() && !slices.ContainsFunc(h.endings(t), stopped) {
				w.failf("P1", "%s was cancelled while %s, and ended as %+v", t.name(), view.Status, h.endings(t))
			}
		})
	})
}
