package sim

import (
	"context"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine"
)

// deleteSessions deletes some sessions in the middle of their work. A later turn
// makes the session again.
func deleteSessions(w *world) {
	for _, s := range w.sessions {
		t := pick(w, w.turns...)
		if t.session != s || !w.chance(0.25) {
			continue
		}
		s.deleted = true
		w.after(t.at+w.upTo(pick(w, 100*time.Millisecond, 3*time.Second, time.Minute)), func() { w.delete(s) })
	}
	w.finally(func(*history) { checkPurged(w) })
}

func (w *world) delete(s *session) {
	doomed := slices.Clone(w.archive.sessions)
	request(w, "delete "+s.name(), func(ctx context.Context, e *engine.Engine) (struct{}, error) {
		return struct{}{}, e.DeleteSession(ctx, s.caller(), s.id)
	}, func(_ struct{}, refusal *engine.Error) {
		if refusal != nil && refusal.Kind != engine.NotFound {
			w.failf("delete", "deleting %s was refused: %v", s.name(), refusal)
		}
		w.finally(func(*history) {
			for _, old := range doomed {
				now, err := w.store.Get(unbounded, old.Key)
				if old.Space == sessionSpace+s.tenant && old.ID == s.id && err == nil && now.Version == old.Version {
					w.failf("delete", "%s was deleted, and is still there", s.name())
				}
			}
		})
	})
}

// checkPurged requires that the only journals left are those of living sessions.
func checkPurged(w *world) {
	living := 0
	for _, s := range w.sessions {
		if _, err := w.observer().Session(unbounded, s.caller(), s.id); err == nil {
			living++
		}
	}
	left := w.store.Journals()
	if len(left) > living {
		w.failf("delete", "%d sessions are left, and the journals %v", living, left)
	}
	w.reached["session purged"] += len(w.archive.store.Journals()) - len(left)
}

// observer reads the store with no gate in between.
func (w *world) observer() *engine.Engine { return engine.New(engine.Config{Store: w.store}) }
