package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/model"
)

func (w *world) cancel(ref engine.Ref, id string) {
	w.Helper()
	must(w.process().Cancel(w.Context(), caller, ref, id))(w)
	w.work()
}

func TestALastAnswerIsHandedOnThroughAChainOfMerges(t *testing.T) {
	scenario(t, func(w *world) {
		w.say("1", "hello")
		const chain = 12
		for i := range chain {
			w.check(w.fork(engine.ForkRequest{Name: fmt.Sprint("f", i)}))
		}
		w.sayOn("f0", "2", "lookup {}")
		w.sayOn("f0", "3", refund17)
		w.cancel(on("f0"), "3")
		w.sayOn("f5", "2", "email {}")
		for i := 1; i < chain; i++ {
			must(w.process().Merge(w.Context(), caller, on(fmt.Sprint("f", i-1)), fmt.Sprint("f", i)))(w)
		}
		must(w.process().Merge(w.Context(), caller, on(fmt.Sprint("f", chain-1)), ""))(w)
		w.say("4", "and?")
		for _, text := range []string{"done: lookup done", "ended as cancelled", "done: email done"} {
			w.equal(strings.Count(w.shown(), text), 1)
		}
	})
}

func TestEventsShowWhatATurnWasSentWith(t *testing.T) {
	scenario(t, func(w *world) {
		w.sayWith("1", "hello", blocks(`[{"type":"cart","title":"Cart","content":"tea","priority":"high"},{"type":"old","content":null}]`))
		w.equal(w.events(main, "turn.queued")[0].Context, &[]engine.ContextBlock{
			{Type: "cart", Title: "Cart", Content: new("tea"), Priority: "high"}, {Type: "old"},
		})
	})
}

func TestADescendantsWarningShowsOnceAtTheRoot(t *testing.T) {
	family(t, `mcp: [{name: docs, url: "http://docs.test"}]`, func(w *world) {
		lists := 0
		w.listTools = func(context.Context, agent.MCPServer) ([]agent.MCPTool, error) {
			if lists++; lists == 3 {
				return nil, errors.New("401: the token has expired")
			}
			return nil, nil
		}
		w.equal(w.say("1", spawn(spawn("hello"))).Status, "completed")
		child := w.children("s")[0].ID
		warnings := w.events(main, "warning")
		w.equal([]int{len(warnings), len(w.events(engine.Ref{Session: child}, "warning"))}, []int{1, 0})
		w.equal([]any{warnings[0].TurnID, warnings[0].SessionID, warnings[0].Agent}, []any{"1", w.children(child)[0].ID, "shop"})
		w.contains(warnings[0].Reason, "the token has expired")
	})
}

func TestAFailedChildsTextReachesItsParent(t *testing.T) {
	family(t, "", func(w *world) {
		w.model = func(ctx context.Context, req model.Request) (model.Reply, error) {
			if req.Messages[len(req.Messages)-1].Text() == "write" {
				return model.Reply{Message: model.Message{Parts: model.TextParts("half a page")}, Stop: model.Truncated}, nil
			}
			return obey(ctx, req)
		}
		w.say("1", spawn("write"))
		w.contains(w.messages()[2].Content, "failed (output_truncated)")
		w.contains(w.messages()[2].Content, "half a page")
	})
}

// stall has the sweep give up on a branch whose only wake keeps dying.
func (w *world) stall() {
	for range 4 {
		for len(must(w.queues.Runs.Receive(w.Context(), 1, time.Second, 0))(w)) > 0 {
			time.Sleep(time.Second)
		}
		w.check(w.process().Sweep(w.Context()))
	}
	w.work()
}

func TestAStalledParentLosesNoneOfItsChildrensTokens(t *testing.T) {
	for _, depth := range []int{0, 1} {
		family(t, "", func(w *world) {
			// The parent that stalls has a child and a grandchild at work, and a call of its own.
			orders := spawn(spawn(refund17)) + `&refund {"order":"own"}`
			for range depth {
				orders = spawn(orders)
			}
			w.say("1", orders)
			for _, a := range w.pending() {
				if len(a.Path) == depth+1 {
					must(w.decide(a.ID, "approve"))(w)
				}
			}
			w.stall()
			w.contains(fmt.Sprint(w.turn("1").Error, w.turn("1").Output), "stalled")

			want := 10 * len(w.requests)
			session := must(w.process().Session(w.Context(), caller, main))(w)
			listed := must(w.process().Turns(w.Context(), caller, main, engine.Page{}))(w).Data[0]
			w.say("2", "hello")
			for _, turn := range []engine.Turn{*session.LastTurn, listed, w.turn("1"), *w.events(main, "turn."+listed.Status)[0].Turn} {
				w.equal(turn.Usage.OutputTokens, want)
			}
		})
	}
}

func TestARetryTakesUpACancelledTurn(t *testing.T) {
	scenario(t, func(w *world) {
		w.say("1", "email {};"+refund17)
		w.send("2", "queued words")
		w.check(w.fork(engine.ForkRequest{Name: "a"}))
		w.cancel(main, "1")
		w.refused(errOfRetry(w, main, "1"), "turn_overtaken")

		// A turn that is withdrawn from the queue overtakes nothing.
		w.say("3", "email {};"+refund17)
		w.cancel(main, "3")
		w.send("4", "withdrawn words")
		w.cancel(main, "4")
		w.equal(w.retry("3").Status, "completed")
		shown := w.shown()
		w.equal(strings.LastIndex(shown, "Do not take it up") < strings.Index(shown, "you are asked to take it up again"), true)
		w.equal([]any{w.ran(), strings.Contains(shown, "withdrawn words")}, []any{"email email", false})

		w.equal([]string{w.retry("4").Status, w.retry("4").ID}, []string{"completed", journal.RetryID("4")})
		w.equal(strings.Count(w.shown(), "withdrawn words"), 1)

		// A fork cancels the turns that it inherits.
		w.check(errOfRetry(w, on("a"), "1"))
		w.work()
		w.contains(w.shown(), "you are asked to take it up again")
	})
}

func errOfRetry(w *world, ref engine.Ref, id string) error {
	_, err := w.process().Retry(w.Context(), caller, ref, id)
	return err
}
