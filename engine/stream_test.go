package engine_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/store"
)

// typing has the model stream its answer slowly, and break off the first time.
func (w *world) typing() {
	w.model = func(_ context.Context, req model.Request) (model.Reply, error) {
		const answer = "one two three four five six seven eight nine ten"
		for word := range strings.SplitAfterSeq(answer, " ") {
			if req.Stream != nil {
				req.Stream(model.Part{Type: model.Text, Text: word})
			}
			if time.Sleep(70 * time.Millisecond); word == "six " && len(w.requests) == 1 {
				return model.Reply{}, errors.New("the stream broke")
			}
		}
		return model.Reply{Message: model.Message{Parts: model.TextParts(answer)}}, nil
	}
}

func TestAStreamResumesAnywhereWithNoGapOrRepeat(t *testing.T) {
	for _, perConnection := range []int{1, 2, 3, 100} {
		scenario(t, func(w *world) {
			w.typing()
			req := request("1", "count")
			req.Stream = true
			must(w.process().Send(w.Context(), caller, main, req))(w)
			go w.work()

			var cursor, text string
			var types []string
			for ended := false; !ended; {
				n := 0
				for event, err := range must(w.process().Stream(w.Context(), caller, main, cursor))(w) {
					w.check(err)
					switch cursor = event.Cursor; event.Type {
					case "text.delta":
						if text += event.Text; len(types) == 4 && text == "one " {
							w.send("2", "meanwhile")
						}
					case "delta.reset":
						text = ""
						fallthrough
					default:
						types = append(types, event.Type)
					}
					if n, ended = n+1, event.Type == "turn.completed"; ended || n == perConnection {
						break
					}
				}
			}
			w.equal(text, w.turn("1").Output)
			w.equal(types, []string{
				"session.created", "turn.queued", "turn.started", "step.started", "turn.queued", "delta.reset",
				"step.deferred", "step.started", "step.completed", "turn.completed",
			})
		})
	}
}

func TestDeltasAreBatchedExpireAndAreWrittenOnlyOnRequest(t *testing.T) {
	scenario(t, func(w *world) {
		w.typing()
		deltas := func() int {
			return len(must(w.store.List(w.Context(), store.Range{Space: w.store.Journals()[0], Prefix: "delta/", Limit: 100}))(w))
		}
		w.say("1", "count")
		w.equal(deltas(), 0)
		w.sayWith("2", "count", func(req *engine.TurnRequest) { req.Stream = true })
		if n := deltas(); n < 2 || n > 7 {
			w.Fatalf("ten words made %d deltas", n)
		}
		w.later(time.Hour)
		w.equal(deltas(), 0)
	})
}
