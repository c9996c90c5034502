package engine_test

import (
	"context"
	"errors"
	"fmt"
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
				"session.created", "turn.queued", "turn.started", "step.started", "turn.queued", "step.interrupted",
				"delta.reset", "step.deferred", "step.started", "step.completed", "turn.completed",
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

func TestACancelTakesBackNoStreamedText(t *testing.T) {
	scenario(t, func(w *world) {
		w.model = func(ctx context.Context, req model.Request) (model.Reply, error) {
			defer req.Stream(model.Part{Type: model.Text, Text: "last"}) // it arrives with the cancel
			return endless(true)(ctx, req)
		}
		time.AfterFunc(2500*time.Millisecond, func() { must(w.process().Cancel(w.Context(), caller, main, "1"))(w) })
		turn := w.sayWith("1", "hello", func(req *engine.TurnRequest) { req.Stream = true })
		// A client that has had the first delta, and lost its connection.
		started := w.eventsOf("step.started")[0].Seq
		text, replies := "word ", []string{}
		for event, err := range must(w.process().Stream(w.Context(), caller, main, fmt.Sprintf("%d.%[1]d.1", started)))(w) {
			w.check(err)
			switch event.Type {
			case "text.delta":
				text += event.Text
			case "delta.reset":
				text = ""
			case "step.completed":
				replies = append(replies, event.Message.Content)
			}
			if event.Type == "turn.cancelled" {
				break
			}
		}
		w.contains(turn.Output, "word last")
		w.equal([]any{text, replies}, []any{turn.Output, []string{turn.Output}})
	})
}

// streamEnd returns the types of the last two events of a stream, and the status of the turn that ended it.
func (w *world) streamEnd(ref engine.Ref, cursor, turn string) (tail []string) {
	for event, err := range must(w.process().StreamUntil(w.Context(), caller, ref, cursor, turn))(w) {
		w.check(err)
		if tail = append(tail, event.Type); event.Type == engine.StreamEnded {
			tail = append(tail, event.Turn.Status)
		}
	}
	return tail[max(0, len(tail)-3):]
}

func TestAStreamEndsWithItsTurn(t *testing.T) {
	scenario(t, func(w *world) {
		completed := []string{"turn.completed", "stream.ended", "completed"}
		w.send("1", "hello")
		time.AfterFunc(time.Second, func() { w.work() })
		w.equal(w.streamEnd(main, "", "1"), completed)

		w.send("2", "hello")
		must(w.process().Cancel(w.Context(), caller, main, "2"))(w)
		w.work()
		w.equal(w.streamEnd(main, "", "1"), completed)
		cancelled := fmt.Sprint(w.eventsOf("turn.cancelled")[0].Seq)
		w.equal(w.streamEnd(main, cancelled, "1"), completed[1:])
		w.equal(w.streamEnd(main, "", "2"), []string{"turn.cancelled", "stream.ended", "cancelled"})

		_, err := w.process().StreamUntil(w.Context(), caller, main, "", "3")
		w.refused(err, "turn_not_found")
	})
}

func TestTheFirstWordsShowWithin300msAndTheRestFlow(t *testing.T) {
	// Every phase of the reader's polls, after a short silence and a long one.
	for _, thinking := range []time.Duration{0, 20 * time.Second} {
		for phase := time.Millisecond; phase < 300*time.Millisecond; phase += 50 * time.Millisecond {
			scenario(t, func(w *world) {
				began := make(chan time.Time, 1)
				w.model = func(_ context.Context, req model.Request) (model.Reply, error) {
					time.Sleep(thinking + phase)
					began <- time.Now()
					for range 300 {
						req.Stream(model.Part{Type: model.Text, Text: "word "})
						time.Sleep(30 * time.Millisecond)
					}
					return model.Reply{Message: model.Message{Parts: model.TextParts(strings.Repeat("word ", 300))}}, nil
				}
				req := request("1", "talk")
				req.Stream = true
				must(w.process().Send(w.Context(), caller, main, req))(w)
				time.AfterFunc(phase, func() { w.work() })
				var last time.Time
				text, patience := "", 250*time.Millisecond // which leaves 50 for a write and two reads
				for event, err := range must(w.process().StreamUntil(w.Context(), caller, main, "", "1"))(w) {
					if w.check(err); event.Type != "text.delta" {
						continue
					}
					if text == "" {
						last = <-began
					}
					if time.Since(last) > patience {
						w.Fatalf("after %d bytes, nothing showed for %s", len(text), time.Since(last))
					}
					text, last, patience = text+event.Text, time.Now(), time.Second
				}
				w.equal(text, w.turn("1").Output)
			})
		}
	}
}
