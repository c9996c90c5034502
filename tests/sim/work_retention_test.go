package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine"
)

const retention = 70 * time.Second

// expireSessions gives some roots a retention, and sends a few turns just as a sweep starts.
func expireSessions(w *world) {
	if !w.chance(0.12) {
		return
	}
	w.agent.own += "\nretention: " + retention.String()
	for _, s := range w.sessions {
		s.deleted = true
	}
	left := 2
	w.onSweep = func() {
		if left > 0 && w.chance(0.4) {
			left--
			t := &turn{session: pick(w, w.sessions...), id: fmt.Sprint("late", left)}
			w.turns = append(w.turns, t)
			w.after(w.upTo(pick(w, 100*time.Millisecond, 2*time.Second)), func() { w.sendByAPI(t) })
		}
	}
	w.finally(func(h *history) { checkExpired(w, h) })
}

// checkExpired requires every session to go in the end, and none that no user deleted
// to go before it has been idle for its retention.
func checkExpired(w *world, h *history) {
	for _, l := range h.lives {
		if !w.deleted(l) {
			w.failf("retention", "%s was never deleted", l.journal)
			return
		}
		if l.parent != nil || w.session(l.tenant, l.id).doomed {
			continue
		}
		closed := w.closing(l)
		w.reached["session expired"]++
		for _, e := range l.events {
			// A sweep cannot fence the forks with the commit that closes main.
			if l.source != nil && e.Time.After(closed.by.started.Add(-time.Second)) {
				break
			}
			if (e.Turn != nil || e.Type == "turn.queued") && e.Time.Add(retention).After(closed.at) {
				w.failf("retention", "%s has %s at %s, and was deleted at %s", l.journal, e.Type, e.Time, closed.at)
			}
		}
	}
}

// closing returns the commit with which a sweep deleted l's session, which is its last on main.
func (w *world) closing(l *life) landed {
	for l.source != nil {
		l = l.source
	}
	for _, c := range slices.Backward(w.archive.commits) {
		if c.journal == l.journal && c.by.function == "sweep" {
			return c
		}
	}
	w.failf("retention", "%s is gone, and no sweep closed it", l.journal)
	return landed{by: &invocation{}}
}

// lostToExpiry reports whether a turn on a fork may have landed as its session expired.
func lostToExpiry(t *turn, end engine.Turn) bool { return t.session.deleted && end.Branch != "main" }
