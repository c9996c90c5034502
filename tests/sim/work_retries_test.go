package sim

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine"
)

// retryTurns has one or two clients retry a few of the turns that fail or are cancelled, even a retry.
// A session that may be deleted is left alone, as its client might never learn the new id.
func retryTurns(w *world) {
	heard, left := map[string]bool{}, 3
	w.listeners = append(w.listeners, func(n engine.Notification) {
		if n.Type != "turn.failed" && n.Type != "turn.cancelled" || heard[n.ID] {
			return
		}
		heard[n.ID] = true
		s, delay := w.session(n.Tenant, n.SessionID), w.upTo(pick(w, 50*time.Millisecond, 2*time.Second, time.Minute))
		if left--; left < 0 || s.deleted {
			return
		}
		for range pick(w, 1, 1, 2) {
			w.after(delay+w.upTo(50*time.Millisecond), func() {
				if i := slices.IndexFunc(w.turns, func(t *turn) bool { return t.session == s && t.id == n.Turn.ID }); i >= 0 {
					w.retry(w.turns[i])
				}
			})
		}
	})
	w.finally(func(h *history) {
		for _, l := range h.lives {
			for _, e := range l.events {
				if e.Type == "turn.queued" && strings.HasPrefix(e.TurnID, "retry_") && w.sent(l, e.TurnID).retries == nil {
					w.failf("P1", "%s has %s, though every retry was refused", l.journal, e.TurnID)
				}
			}
		}
	})
}

// retry adds the new turn to the others, and so to the checks of all turns.
func (w *world) retry(failed *turn) {
	request(w, "retry "+failed.name(), func(ctx context.Context, e *engine.Engine) (engine.Turn, error) {
		return e.Retry(ctx, failed.session.caller(), failed.ref(), failed.id)
	}, func(view engine.Turn, refusal *engine.Error) {
		if refusal != nil {
			if w.reached["retry "+refusal.Code]++; !slices.Contains([]string{"session_busy", "turn_overtaken", "branch_merged"}, refusal.Code) {
				w.failf("P1", "retrying %s was refused: %v", failed.name(), refusal)
			}
			return
		}
		if i := slices.IndexFunc(w.turns, func(t *turn) bool { return t.retries == failed }); i >= 0 {
			if w.reached["retry repeated"]++; w.turns[i].id != view.ID {
				w.failf("P1", "%s was retried as both %s and %s", failed.name(), w.turns[i].id, view.ID)
			}
			return
		}
		t := &turn{session: failed.session, id: view.ID, branch: failed.branch, retries: failed, schema: failed.schema, stream: failed.stream}
		w.turns = append(w.turns, t)
		w.believe(t, view)
		w.finally(func(h *history) { checkOutput(w, h, t) })
		w.finally(func(h *history) { checkRetried(w, h, t) })
	})
}

// first returns the turn that a user wrote, behind any retries.
func (t *turn) first() *turn {
	for t.retries != nil {
		t = t.retries
	}
	return t
}

// checkRetried requires the model to be shown the input once in a retry, whether that
// was sent again or was in the conversation already. A summary may stand for it.
func checkRetried(w *world, h *history, t *turn) {
	input := t.first().name()
	for _, l := range h.lives {
		summarised := false
		for _, e := range l.past() {
			summarised = summarised || e.Type == "compaction.completed"
			if l.name != t.session.name() || e.TurnID != t.id {
				continue
			}
			if e.Type == "turn.started" {
				w.reached[map[bool]string{true: "retry resumed", false: "retry sent again"}[e.Message == nil]]++
			}
			if r := l.requests[e.Seq]; r != nil && !r.Summary {
				if n := countInput(r.Messages, input); n > 1 || n == 0 && !summarised && !lostInput(r) {
					w.failf("the retry", "%s #%d shows %s %d times: %.2000s", l.journal, e.Seq, input, n, r)
				}
			}
		}
	}
}
