package e2e_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

func rateLimit(retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		http.Error(w, `{"error":{"message":"slow down"}}`, http.StatusTooManyRequests)
	}
}

func TestALongRetryAfterHoldsNoWorker(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(compatibleModel)
		w.tools.handle(completions, rateLimit("600"))
		turn, sent := w.send("s", "hello"), time.Now().Truncate(time.Second)
		w.invokeRun(w.ctx)

		turn = w.refresh(turn)
		equal(w, "status", turn.Status, "waiting")
		if wait := turn.WaitingOn[0]; wait.Kind != "model" || wait.ExpiresAt.Before(sent.Add(600*time.Second)) {
			w.Errorf("want a wait of ten minutes for the model, got %+v", wait)
		}
		w.send("s", "are you there?")
		w.invokeRun(w.ctx)
		equal(w, "requests, after another wake", len(w.tools.calls(completions)), 1)

		w.cancel(turn)
		w.tools.handle(completions, completion("here"))
		w.invokeRun(w.ctx)
		equal(w, "answers", w.said("s", "assistant"), []string{"here"})
	}, byHand)
}

func TestATimerResumesARateLimitedTurn(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(compatibleModel)
		w.tools.handle(completions, rateLimit("11")) // the shortest that is left to a timer
		w.await(w.send("s", "hello"), "waiting")
		w.tools.handle(completions, completion("at last"))
		w.restart()
		equal(w, "answer", w.notified("turn.completed").Turn.Output, "at last")
		equal(w, "requests", len(w.tools.calls(completions)), 2)
	})
}

func TestEveryProcessSendsTheModelTheSameBytes(t *testing.T) {
	scenario(t, func(w *world) {
		yaml := compatibleModel + "\ntools:\n"
		for i := range 12 {
			yaml += fmt.Sprintf("  - {name: tool%d, http: {url: $TOOLS}, input_schema: {type: object, properties: "+
				"{q: {}, w: {}, e: {}, r: {}, t: {type: string, maxLength: 9, title: T}, z: {}, u: {}, i: {}, o: {}}}}\n", i)
		}
		generation := w.push(yaml)
		w.tools.handle(completions, completion("hi"))
		w.ask("first", "hello")
		w.restart()
		w.ask("second", "hello")
		equal(w, "the generation, pushed again", w.push(yaml), generation)

		first := w.tools.calls(completions)[0].body
		w.contains(first, "tool11", "maxLength")
		w.ran(completions, first, first)
	}, asProcess)
}
