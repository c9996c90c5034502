package e2e_test

import (
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
)

// busy leaves session s with a turn that is inside a call of mail.
func (w *world) busy() (first engine.Turn, release func()) {
	w.push(gatedAgent)
	w.model.play(calls(call("mail", "{}")), says("done"))
	release = w.tools.hold("mail")
	first = w.send("s", "first")
	w.awaitCalls("mail", 1)
	w.model.play(says("done"))
	return first, release
}

// byEachRoute runs story over HTTP and over the turns queue. Its second sends
// the input "second", and returns once that turn is stored.
func byEachRoute(t *testing.T, story func(w *world, second func(whenBusy string) engine.Turn)) {
	t.Parallel()
	t.Run("http", func(t *testing.T) {
		scenario(t, func(w *world) {
			story(w, func(whenBusy string) engine.Turn {
				req := turnRequest("second", "second")
				req.WhenBusy = whenBusy
				sent, err := w.api.Send(w.ctx, "s", req)
				w.ok(err)
				return sent
			})
		})
	})
	t.Run("sqs", func(t *testing.T) {
		scenario(t, func(w *world) {
			story(w, func(whenBusy string) engine.Turn {
				w.enqueueSecond(whenBusy)
				w.eventually("the second turn", func() bool { return len(w.events("s", "turn.queued")) == 2 })
				return engine.Turn{SessionID: "s", ID: "second"}
			})
		})
	})
}

func (w *world) enqueueSecond(whenBusy string) {
	w.enqueue(w.stack.Queues.Turns, "s", encode(map[string]string{"session_id": "s", "id": "second", "input": "second", "when_busy": whenBusy}))
}

func TestASteerJoinsTheRunningTurn(t *testing.T) {
	byEachRoute(t, func(w *world, second func(string) engine.Turn) {
		first, release := w.busy()
		steer := second("steer")
		release()
		steer = w.await(steer, "completed")
		equal(w, "the steer", []string{steer.JoinedTurnID, steer.Output}, []string{first.ID, w.answer(first)})
		equal(w, "inputs", w.said("s", "user"), []string{"first", "second"})
		equal(w, "requests to the model", len(w.model.requests()), 2)
		w.contains(encode(w.model.shown(model.User)), "second")
		w.ran("mail", "{}")
	})
}

func TestAnInterruptCancelsTheRunningTurn(t *testing.T) {
	byEachRoute(t, func(w *world, second func(string) engine.Turn) {
		first, _ := w.busy()
		equal(w, "answer", w.answer(second("interrupt")), "done")
		w.await(first, "cancelled")
		equal(w, "inputs", w.said("s", "user"), []string{"first", "second"})
		w.contains(w.model.shown(model.Tool)[0].Text(), "Outcome unknown")
		w.ran("mail", "{}")
	})
}

func TestARejectedTurnLeavesNoTrace(t *testing.T) {
	scenario(t, func(w *world) {
		first, release := w.busy()
		req := turnRequest("second", "second")
		req.WhenBusy = "reject"
		_, err := w.api.Send(w.ctx, "s", req)
		w.refused(err, http.StatusConflict)
		w.enqueueSecond("reject")
		rejected := w.notified("turn.rejected").Turn
		equal(w, "the rejection", []string{rejected.ID, rejected.Error.Code}, []string{"second", "session_busy"})
		w.contains(w.receive(w.stack.Queues.TurnsDead).Body, "second")

		release()
		w.answer(first)
		equal(w, "turns", len(w.events("s", "turn.queued")), 1)
		accepted, err := w.api.Send(w.ctx, "s", req)
		w.ok(err)
		w.answer(accepted)
	})
}

func TestCancelHangsUpOnAStreamAndOnATool(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(compatibleModel + "\ntools: [{name: mail, http: {url: $TOOLS/mail}, timeout: 10m}]\npolicy: {default: allow}")
		// cancelInside cancels a turn once the server has begun an answer that it never ends.
		cancelInside := func(name, beginning string) {
			var begun, hungUp atomic.Bool
			w.tools.handle(name, func(out http.ResponseWriter, r *http.Request) {
				out.Header().Set("Content-Type", "text/event-stream")
				_, _ = io.WriteString(out, beginning)
				begun.Store(http.NewResponseController(out).Flush() == nil)
				<-r.Context().Done()
				hungUp.Store(true)
			})
			sent := w.send("s", "go")
			w.eventually(name+" to begin", begun.Load)
			w.cancel(sent)
			w.eventually(name+" to be hung up on", hungUp.Load)
			w.await(sent, "cancelled")
		}
		cancelInside(completions, `data: {"choices":[{"index":0,"delta":{"role":"assistant","content":"Once upon"}}]}`+"\n\n")
		w.tools.handle(completions, func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(out, `data: {"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":"c","type":"function",`+
				`"function":{"name":"mail","arguments":"{}"}}]},"finish_reason":"tool_calls"}]}`+"\n\ndata: [DONE]\n\n")
		})
		cancelInside("mail", "sen")

		w.tools.handle(completions, completion("here"))
		equal(w, "the next answer", w.ask("s", "hello"), "here")
		// The first reply is kept as far as it had been read, which the cancel may have beaten.
		whole := slices.DeleteFunc(w.said("s", "assistant"), func(text string) bool { return text == "Once upon" })
		equal(w, "replies", whole, []string{"", "here"})
		w.contains(w.tools.calls(completions)[2].body, "Outcome unknown", "cancelled")
		w.ran("mail", "{}")
	})
}
