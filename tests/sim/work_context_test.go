package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
	step "github.com/tarry-run/tarry/engine/turn"
)

// varyContext has turns set and remove a block, and ask for structured output.
func varyContext(w *world) {
	if w.chance(0.4) {
		w.agent.options = append(w.agent.options, engine.WithContext(w.source))
	}
	for _, t := range w.turns {
		switch {
		case w.chance(0.4):
			t.cart = "the cart of " + t.name()
			t.context = fmt.Appendf(nil, `[{"type":"cart","content":%q}]`, t.cart)
		case w.chance(0.2):
			t.context = json.RawMessage(`[{"type":"cart","content":null}]`)
		}
		if w.chance(0.15) {
			t.schema = json.RawMessage(`{"type":"string"}`)
		}
		w.finally(func(h *history) { checkContextShown(w, h, t) })
		w.finally(func(h *history) { checkOutput(w, h, t) })
	}
}

// tellTime gives some agents a clock and no hints. Each step is told when its turn
// began, and which schedule sent it if one did, whichever worker takes it.
func tellTime(w *world) {
	clock := w.agent.window >= 10_000 && w.chance(0.3) // a small window has no room to spare
	if clock {
		w.agent.shared += "\nclock: true\nmode_hints: false"
	}
	w.finally(func(h *history) {
		for _, l := range h.lives {
			var start engine.Event
			for _, e := range l.events {
				if e.Type == "turn.started" {
					start = e
				}
				if r := l.requests[e.Seq]; r != nil && !r.Summary {
					checkOccasion(w, start, r.Messages, clock)
				}
			}
		}
	})
}

func checkOccasion(w *world, start engine.Event, messages []model.Message, clock bool) {
	shown := latestBlock(messages, "clock")
	if strings.Contains(shown, start.Time.UTC().Format(time.RFC3339)) != clock || clock && latestBlock(messages, ledger.RecoverySnapshot) != "" {
		w.failf("the context", "%s began at %s with clock: %t, and is shown %q or a hint", start.TurnID, start.Time, clock, shown)
	}
	if clock {
		w.reached["block clock"]++
	}
	if name, _, ok := scheduled(start.TurnID); ok {
		if shown := latestBlock(messages, "scheduled_turn"); !strings.Contains(shown, `"`+name+`"`) {
			w.failf("the context", "%s is shown %q", start.TurnID, shown)
		}
		w.reached["block scheduled_turn"]++
	}
}

// source answers differently each time, so a retry that asked it again would show.
func (w *world) source(ctx context.Context, _ step.Step) ([]ledger.Block, error) {
	return fetch(ctx, w, acts, "source is asked", func() ([]ledger.Block, error) {
		switch {
		case w.strikes(sourceFails, 15):
			return nil, errors.New(string(sourceFails))
		case w.chance(0.2):
			return nil, nil
		}
		return []ledger.Block{{Type: "stock", Content: fmt.Sprint(w.rng.IntN(3), " left")}}, nil
	})
}

// latestBlock returns the last revision of a type that the model is shown.
func latestBlock(messages []model.Message, blockType string) (text string) {
	for _, m := range messages {
		if fromHost(m) && strings.Contains(m.Text(), ` type="`+blockType+`"`) {
			text = m.Text()
		}
	}
	return text
}

func fromHost(m model.Message) bool {
	return m.Role == model.User && strings.HasPrefix(m.Text(), "<tarry-")
}

func isLive(block string) bool { return block != "" && !strings.Contains(block, `kind="removed"`) }

// checkContextShown requires every step of a turn to see what the turn brought,
// whatever has been reset since.
func checkContextShown(w *world, h *history, t *turn) {
	for _, l := range h.lives {
		for _, e := range l.events {
			r := l.requests[e.Seq]
			if l.name != t.session.name() || e.TurnID != t.id || r == nil || r.Summary {
				continue
			}
			cart := latestBlock(r.Messages, "cart")
			if t.context != nil && (isLive(cart) != (t.cart != "") || !strings.Contains(cart, t.cart)) {
				w.failf("the context", "%s brought %s, and #%d shows %q", t.name(), t.context, e.Seq, cart)
			}
			if schema := latestBlock(r.Messages, "output_schema"); isLive(schema) != (t.schema != nil) || (r.OutputSchema != nil) != (t.schema != nil) {
				w.failf("the context", "%s has the schema %q, and #%d shows %q", t.name(), t.schema, e.Seq, schema)
			}
			for _, blockType := range []string{"cart", "stock", ledger.TaskSnapshot, ledger.ConversationSummary} {
				if isLive(latestBlock(r.Messages, blockType)) {
					w.reached["block "+blockType]++
				}
			}
		}
	}
}

func checkOutput(w *world, h *history, t *turn) {
	for _, end := range h.endings(t) {
		if end.JoinedTurnID != "" || w.agent.packages.halted(end.SessionID, end.ID) {
			continue
		}
		var answer string
		structured := json.Unmarshal(end.OutputJSON, &answer) == nil && answer != ""
		if structured != (t.schema != nil && end.Status == "completed") {
			w.failf("the output", "%s has the schema %q, and ended as %s with %q", t.name(), t.schema, end.Status, end.OutputJSON)
		}
		if structured {
			w.reached["structured output"]++
		}
	}
}
