package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine"
)

// The tools whose results come from outside.
const askUser, clientTool = "ask_user", "sign"

// supplyResults has up to two users answer each question and client call at its
// root: at once, later, or just as it expires.
func supplyResults(w *world) {
	heard := map[string]bool{}
	w.listeners = append(w.listeners, func(n engine.Notification) {
		if n.Request == nil || heard[n.ID] {
			return
		}
		heard[n.ID] = true
		delay := pick(w, 0, 0, w.upTo(time.Minute), time.Until(*n.Request.ExpiresAt)-100*time.Millisecond)
		for range pick(w, 0, 1, 1, 2) {
			w.after(max(delay, 0)+w.upTo(150*time.Millisecond), func() { w.supply(w.session(n.Tenant, n.SessionID), *n.Request) })
		}
	})
}

// supply requires that the model gets a result if and only if its sender is told so.
func (w *world) supply(s *session, asked engine.Wait) {
	text := fmt.Sprint("reply ", w.rng.Uint64())
	request(w, "supply "+asked.ID+" "+text, func(ctx context.Context, e *engine.Engine) (struct{}, error) {
		return struct{}{}, e.Supply(ctx, s.caller(), s.id, engine.ToolResult{CallID: asked.ID, Content: json.RawMessage(strconv.Quote(text))})
	}, func(_ struct{}, refusal *engine.Error) {
		w.finally(func(h *history) {
			var taken, hidden bool
			for _, l := range h.lives {
				for _, e := range l.events {
					if e.Type == "call.completed" && e.Call.ID == asked.ID {
						taken, hidden = strings.HasSuffix(e.Message.Content, text), w.withheld(e.Message)
					}
				}
			}
			switch {
			case refusal == nil && (taken || hidden):
				w.reached["result "+asked.Tool]++
			case refusal != nil && refusal.Code == "already_answered" && !taken:
				w.reached["result lost"]++
			case refusal != nil && refusal.Kind == engine.NotFound && s.deleted:
			default:
				w.failf("P1", "%q for %s got the refusal %v, and reached the model: %t", text, asked.ID, refusal, taken)
			}
		})
	})
}
