package engine_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
)

// until sweeps and works, a second at a time, until a turn has ended.
func (w *world) until(id string) engine.Turn {
	w.Helper()
	for range 3600 {
		if w.turn(id).Ended() {
			break
		}
		w.later(time.Second)
	}
	return w.turn(id)
}

func withModel(keys string) string { return strings.Replace(shopYAML, "test}", "test, "+keys+"}", 1) }

func named(name string) func(model.Request) bool {
	return func(req model.Request) bool { return req.Model.Name == name }
}

func TestAnOutageIsAWait(t *testing.T) {
	scenario(t, func(w *world) {
		back := time.Now().Add(10 * time.Minute)
		w.refuse(model.Transient, func(model.Request) bool { return time.Now().Before(back) })
		waiting := w.say("1", "hello")
		w.equal([]string{waiting.Status, waiting.WaitingOn[0].Kind}, []string{"waiting", "model"})
		done := w.until("1")
		w.equal([]any{done.Status, done.Usage}, []any{"completed", model.Usage{OutputTokens: 10}})
	})
}

func TestATurnInAnOutageGoesOnWithTheNextModel(t *testing.T) {
	for name, kind := range map[string]model.ErrorKind{"down": model.Transient, "busy": model.Busy, "unpaid": model.Misconfigured, "bad setting": model.Rejected} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.push("shop", withModel("name: first, fallback_after: 8s, fallback: [{provider: test, name: second}, {provider: test, name: third, price: {input: 0, output: 1000}}]"))
				down := true
				w.refuse(kind, func(req model.Request) bool { return down && len(w.calls) > 0 && !named("third")(req) })
				start := time.Now()
				turn := w.say("1", "email {}; lookup {}")
				w.equal([]any{turn.Status, turn.Model, turn.Usage.CostUSD, w.ran()}, []any{"completed", "third", 0.02, "email lookup"})
				w.equal(time.Since(start).Round(time.Second), map[bool]time.Duration{true: 16 * time.Second}[kind <= model.Busy])
				var answered []string
				for _, e := range w.eventsOf("step.completed") {
					answered = append(answered, e.Model)
				}
				w.equal(answered, []string{"first", "third", "third"})
				down = false
				w.equal(w.say("2", "hello").Model, "first")
			})
		})
	}
}

func TestWhatOnlyAFallbackRefusesComesBack(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", withModel("name: first, fallback: [{provider: test, name: blind}]"))
		w.say("1", "a picture")
		w.refuse(model.Misconfigured, named("first"))
		w.refuse(model.Rejected, func(req model.Request) bool { return named("blind")(req) && holding("a picture")(req) })
		w.equal(w.say("2", "hello").Model, "blind")
		w.model = obey
		w.say("3", "hello")
		w.contains(w.lastRequest(), "a picture")
	})
}

// The fallback refuses its own signed call, and then declines. The turn ends in the commit
// of that second rollback, so no request has used the epoch in which the call comes back.
func TestAReplyThatComesBackHasLostItsSignature(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", withModel("name: first, fallback: [{provider: test, name: blind}]"))
		w.model = func(ctx context.Context, req model.Request) (model.Reply, error) {
			switch {
			case req.Probe:
				return obey(ctx, req)
			case len(w.calls) > 0:
				return model.Reply{Stop: model.Refused}, nil
			}
			call := model.Call{ID: "c", Name: "lookup", Input: `{"what":"a picture"}`}
			return model.Reply{Message: model.Message{Calls: []model.Call{call}, Native: &model.Native{Source: "test", Data: "signed"}}}, nil
		}
		w.refuse(model.Misconfigured, named("first"))
		w.refuse(model.Rejected, holding("a picture"))
		w.failed(w.say("1", "hello"), "model_refused")
		w.model = obey
		w.say("2", "hello")
		w.contains(w.lastRequest(), "a picture")
		for _, m := range w.requests[len(w.requests)-1].Messages {
			w.equal(m.Native, (*model.Native)(nil))
		}
	})
}

func TestABlankReplyIsAskedForOnceMore(t *testing.T) {
	for second, want := range map[string]string{"here": "completed", "\n": "failed"} {
		scenario(t, func(w *world) {
			w.model = func(context.Context, model.Request) (model.Reply, error) {
				return model.Reply{Message: model.Message{Parts: model.TextParts([]string{"", second}[len(w.requests)-1])}}, nil
			}
			turn := w.say("1", "hello")
			w.equal([]any{turn.Status, len(w.requests)}, []any{want, 2})
			if want == "failed" {
				w.failed(turn, "output_empty")
			}
			w.everyRequestExtendsTheLast()
		})
	}
}

// endless writes a word a second until it is stopped. With streamOnly it then returns nothing.
func endless(streamOnly bool) model.ProviderFunc {
	return func(ctx context.Context, req model.Request) (reply model.Reply, err error) {
		for text := ""; ; {
			select {
			case <-ctx.Done():
				return reply, ctx.Err()
			case <-time.After(time.Second):
			}
			text += "word "
			if streamOnly {
				req.Stream(model.Part{Type: model.Text, Text: "word "})
			} else {
				reply.Message.Parts = model.TextParts(text)
			}
		}
	}
}

func TestAReplyThatIsCutShortIsKeptWithItsUsage(t *testing.T) {
	for _, streamed := range []bool{false, true} {
		for _, ending := range []string{"cancelled", "failed"} {
			scenario(t, func(w *world) {
				w.push("shop", withModel("timeout: 3700ms, price: {input: 1, output: 1}"))
				w.model = endless(streamed)
				if ending == "cancelled" {
					time.AfterFunc(2500*time.Millisecond, func() { must(w.process().Cancel(w.Context(), caller, main, "1"))(w) })
				}
				turn := w.sayWith("1", "hello", func(req *engine.TurnRequest) { req.Stream = streamed })
				if ending == "failed" {
					w.failed(turn, "model_timeout")
					w.contains(turn.Error.Message, "model.timeout (3.7s)")
				}
				w.contains(turn.Output, "word word ")
				u, last := turn.Usage, w.messages()[1]
				w.equal([]any{turn.Status, len(w.requests), last.Content, last.Stopped}, []any{ending, 1, turn.Output, true})
				w.equal([]bool{u.Estimated, u.InputTokens > 0, u.OutputTokens > 0, u.CostUSD > 0}, []bool{true, true, true, true})
				w.model = obey
				w.say("2", "go on")
				w.contains(w.lastRequest(), "word word ")
			})
		}
	}
}

func TestTheTokensOfEveryAttemptAreCounted(t *testing.T) {
	scenario(t, func(w *world) {
		w.model = func(context.Context, model.Request) (model.Reply, error) {
			return model.Reply{Message: model.Message{Parts: model.TextParts("Your")}, Usage: model.Usage{InputTokens: 100, OutputTokens: 2}}, errors.New("cut")
		}
		w.send("1", "hello")
		turn := w.until("1")
		w.failed(turn, "model_unavailable")
		w.equal([]any{turn.Output, turn.Usage}, []any{"Your", model.Usage{InputTokens: 500, OutputTokens: 10}})
	})
}

func TestATreeSpendsAtMostTwiceItsBudget(t *testing.T) {
	for name, c := range map[string]struct{ prompt, reply int }{"long prompts": {10_000, 10}, "long replies": {1, 4000}} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				const priced = "model: {provider: test, price: {input: 3, output: 15}}\n"
				w.push("shop", priced+"subagents: [clerk]\nlimits: {cost_usd: 0.10}")
				w.push("clerk", priced+"instructions: "+strings.Repeat("word", c.prompt))
				spent := 0.0
				w.model = func(ctx context.Context, req model.Request) (model.Reply, error) {
					reply, err := obey(ctx, req)
					if req.System != "" {
						reply.Usage = model.Usage{InputTokens: c.prompt, OutputTokens: min(c.reply, cmp.Or(req.Model.MaxOutputTokens, c.reply))}
					}
					spent += req.Model.Price.Cost(reply.Usage)
					return reply, err
				}
				w.say("1", strings.TrimSuffix(strings.Repeat(`spawn_agent {"agent":"clerk","task":"go"}&`, 250), "&"))
				if turn := w.turn("1"); !turn.Ended() || spent > 0.20 {
					w.Fatalf("the turn is %s, and $%.2f was spent", turn.Status, spent)
				}
			})
		})
	}
}

func TestASilentRequestThatTimesOutIsCountedAndSentAgain(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", withModel("timeout: 2s"))
		w.model = func(ctx context.Context, _ model.Request) (model.Reply, error) {
			w.model = obey
			<-ctx.Done()
			return model.Reply{}, ctx.Err()
		}
		turn := w.say("1", "hello")
		w.equal([]any{turn.Status, turn.Usage.Estimated, turn.Usage.InputTokens > 0}, []any{"completed", true, true})
	})
}

func TestWhatOnlyAFallbackRefusesIsQuotedForItsSummary(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", withModel("name: first, fallback: [{provider: test, name: blind, context_window: 4000}]"))
		w.say("1", "a picture")
		quoted := ""
		w.model = func(_ context.Context, req model.Request) (model.Reply, error) {
			if req.Summary {
				quoted += everything(req)
			}
			if req.Summary || req.Probe || quoted != "" {
				return model.Reply{Message: model.Message{Parts: model.TextParts("done")}}, nil
			}
			return model.Reply{Message: model.Message{Calls: []model.Call{{Name: "lookup", Input: fmt.Sprintf(`{"n":%d}`, len(w.calls))}}}}, nil
		}
		w.tool = func(context.Context, tool.Call) (tool.Result, error) {
			return tool.Result{Content: strings.Repeat("word ", 300)}, nil
		}
		w.refuse(model.Misconfigured, named("first"))
		w.refuse(model.Rejected, func(req model.Request) bool { return !req.Summary && holding("a picture")(req) })
		w.equal(w.say("2", "hello").Status, "completed")
		w.contains(quoted, "user: a picture")
	})
}

// dieInMidReply runs one worker, which is killed when its model has streamed two words.
func (w *world) dieInMidReply() {
	w.Helper()
	w.model = endless(true)
	req := request("1", "hello")
	req.Stream = true
	must(w.process().Send(w.Context(), caller, main, req))(w)
	ctx, kill := context.WithCancel(w.Context())
	defer time.AfterFunc(2500*time.Millisecond, kill).Stop()
	if _, err := w.invoke(ctx); err == nil {
		w.Fatal("the worker did not die")
	}
	w.model = obey
}

func TestWhatADeadWorkerStreamedIsKept(t *testing.T) {
	for ending, want := range map[string]string{"cancelled": "word word ", "completed": "done: "} {
		scenario(t, func(w *world) {
			w.dieInMidReply()
			if ending == "cancelled" {
				must(w.process().Cancel(w.Context(), caller, main, "1"))(w)
			}
			turn, messages := w.until("1"), w.messages()
			w.equal([]any{turn.Status, turn.Output, len(messages), messages[1].Content}, []any{ending, want, 2, want})
			lost := w.eventsOf("step.interrupted")
			w.equal([]any{len(lost), lost[0].Text, lost[0].Usage.OutputTokens > 0}, []any{1, "word word ", true})
		})
	}
}

func TestADeleteCountsTheRequestThatItCutsOff(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", withModel("price: {input: 1, output: 1}"))
		w.dieInMidReply()
		w.check(w.process().DeleteSession(w.Context(), caller, main.Session))
		w.work()
		var n engine.Notification
		w.check(json.Unmarshal([]byte(must(w.queues.Notifications.Receive(w.Context(), 1, time.Hour, 0))(w)[0].Body), &n))
		w.equal([]any{n.Type, n.Turn.Usage.Estimated, n.Turn.Usage.InputTokens > 0, n.Turn.Usage.CostUSD > 0}, []any{"turn.cancelled", true, true, true})
	})
}
