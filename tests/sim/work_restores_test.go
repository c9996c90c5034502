package sim

import (
	"context"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine"
)

// restoreWindows asks for a restore after some turns, whether or not anything was lost.
func restoreWindows(w *world) {
	for _, t := range w.turns {
		if !w.chance(0.1) {
			continue
		}
		w.after(t.at+w.upTo(pick(w, 5*time.Second, time.Minute)), func() {
			request(w, "restore "+t.session.name(), func(ctx context.Context, e *engine.Engine) (engine.Restoration, error) {
				return e.Restore(ctx, t.session.caller(), t.ref())
			}, func(_ engine.Restoration, refusal *engine.Error) {
				if refusal != nil && !slices.Contains([]string{"branch_busy", "session_not_found"}, refusal.Code) {
					w.failf("the restore", "%s was refused: %v", t.session.name(), refusal)
				}
			})
		})
	}
	w.finally(func(h *history) {
		for _, l := range h.lives {
			damaged := false
			for _, e := range l.past() {
				switch {
				case e.Type == "window.rolled_back", e.Reason == "hard_truncation":
					damaged = true
				case e.Type == "window.restored" && !damaged:
					w.failf("the restore", "%s got %d messages back at #%d, and had lost none", l.journal, e.Messages, e.Seq)
				case e.Type == "window.restored":
					damaged = false
				}
			}
		}
	})
}
