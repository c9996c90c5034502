package engine_test

import (
	"errors"
	"testing"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/turn"
)

func TestAQueuedTurnShowsItsTextOnlyWhileItWaitsBehindAnother(t *testing.T) {
	scenario(t, func(w *world) {
		w.before(func(c *turn.Context) error {
			if c.ID() == "2" {
				c.Input = model.TextParts("my card is ####")
			}
			return nil
		})
		shows := func(want ...string) {
			w.Helper()
			var listed, streamed []string
			for _, e := range w.events(main, "turn.queued") {
				listed = append(listed, e.TurnID+":"+e.Text)
			}
			for e, err := range must(w.process().Stream(w.Context(), caller, main, ""))(w) {
				if w.check(err); e.Type == "turn.queued" {
					streamed = append(streamed, e.TurnID+":"+e.Text)
				}
				if len(streamed) == len(listed) {
					break
				}
			}
			w.equal(listed, want)
			w.equal(streamed, want)
		}
		w.send("1", `refund {"order":"17"}`)
		shows("1:")
		w.work()
		w.send("2", "my card is 4111")
		shows("1:", "2:my card is 4111")
		must(w.decide(w.pending()[0].ID, "approve"))(w)
		w.work()
		shows("1:", "2:")
	})
}

func TestAnIdleSessionHasItsLastTurn(t *testing.T) {
	scenario(t, func(w *world) {
		w.before(func(*turn.Context) error { return errors.New("not today") })
		w.say("1", "hello")
		idle := must(w.process().Session(w.Context(), caller, main))(w)
		w.equal(idle.Turn == nil, true)
		w.failed(*idle.LastTurn, "turn_refused")

		w.send("2", "hello")
		busy := must(w.process().Session(w.Context(), caller, main))(w)
		w.equal([]any{busy.Turn.ID, busy.LastTurn == nil}, []any{"2", true})
	})
}
