package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/engine/turn"
)

func (w *world) sayWith(id, text string, change func(*engine.TurnRequest)) engine.Turn {
	w.Helper()
	req := request(id, text)
	change(&req)
	must(w.process().Send(w.Context(), caller, main, req))(w)
	w.work()
	return w.turn(id)
}

func blocks(format string, args ...any) func(*engine.TurnRequest) {
	return func(req *engine.TurnRequest) { req.Context = fmt.Appendf(nil, format, args...) }
}

func (w *world) ledger() ledger.State {
	w.Helper()
	return must(w.process().Ledger(w.Context(), caller, main))(w)
}

// shown returns the text of the last request.
func (w *world) shown() string {
	var text strings.Builder
	for _, m := range w.requests[len(w.requests)-1].Messages {
		text.WriteString(m.Text() + "\n")
	}
	return text.String()
}

func extends(next, last model.Request) bool {
	n := len(last.Messages)
	return len(next.Messages) >= n && cmp.Equal(next.Messages[:n], last.Messages) && ledger.Scope(next) == ledger.Scope(last)
}

func (w *world) everyRequestExtendsTheLast() {
	w.Helper()
	for i := range w.requests[1:] {
		if !extends(w.requests[i+1], w.requests[i]) {
			w.Fatalf("request %d does not extend the one before", i+1)
		}
	}
}

// limited has the model count tokens, and refuse a request of more than window.
func (w *world) limited(window int) {
	w.model = func(ctx context.Context, req model.Request) (model.Reply, error) {
		tokens := len(w.shown()) / 3
		if tokens > window {
			return model.Reply{}, &model.Error{Kind: model.Overflow, Message: "prompt is too long"}
		}
		reply, _ := obey(ctx, req)
		if req.Summary {
			reply.Message = model.Message{Parts: model.TextParts("They talked.")}
		}
		reply.Usage.InputTokens = tokens
		return reply, nil
	}
}

func TestContextChangesWhileThePromptOnlyGrows(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", shopYAML+"builtins: [tasks]")
		w.opts = append(w.opts, engine.WithContext(func(_ context.Context, step turn.Step) ([]ledger.Block, error) {
			return []ledger.Block{{Type: "clock", Content: fmt.Sprint(step.Tenant, step.Turn, step.Number)}}, nil
		}))
		w.sayWith("1", `tasks {"tasks":[{"title":"Find it"}]}; lookup {}`, blocks(`[{"type":"cart","content":"a teapot"}]`))
		w.sayWith("2", `tasks {"tasks":[]}`, blocks(`[{"type":"cart","content":null}]`))
		w.everyRequestExtendsTheLast()
		var got []string
		for _, e := range w.ledger().Events {
			if e.BlockType != "clock" {
				got = append(got, e.BlockType+":"+string(e.Kind))
			}
		}
		w.equal(got, []string{"cart:snapshot", "task_snapshot:snapshot", "cart:removed", "task_snapshot:removed"})
		w.equal(w.ledger().Baselines["clock"].Revision, uint64(5))
		w.equal(strings.Contains(fmt.Sprint(w.messages()), "teapot"), false)
	})
}

func TestARetrySendsTheSameRequestThoughTheContextHasMovedOn(t *testing.T) {
	scenario(t, func(w *world) {
		w.opts = append(w.opts, engine.WithContext(func(context.Context, turn.Step) ([]ledger.Block, error) {
			return []ledger.Block{{Type: "clock", Content: time.Now().String()}}, nil
		}))
		w.model = func(context.Context, model.Request) (model.Reply, error) {
			w.model = obey
			return model.Reply{}, &model.Error{Kind: model.Busy, RetryAfter: time.Minute}
		}
		w.say("1", "hello")
		w.later(time.Minute)
		w.equal(w.requests[1], w.requests[0])
	})
}

func TestBadContextFailsOnlyItsTurn(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", "model: {provider: test, context_window: 10000000}")
		half := strings.Repeat("x", ledger.MaxText/2)
		w.sayWith("1", "hello", blocks(`[{"type":"a","content":%q}]`, half))
		w.failed(w.sayWith("2", "hello", blocks(`[{"type":"b","content":%q}]`, half)), "context_too_large")
		w.opts = []engine.Option{engine.WithContext(func(context.Context, turn.Step) ([]ledger.Block, error) { return nil, errors.New("CRM down") })}
		w.failed(w.say("3", "hello"), "context_failed")
		w.opts = nil
		w.equal(w.say("4", "hello").Status, "completed")
	})
}

func TestSignedReasoningGoesBackWithinAnEpochAndNotAfter(t *testing.T) {
	scenario(t, func(w *world) {
		native := &model.Native{Source: "test", Data: `{"signature":"<é>+/="}`}
		w.model = func(ctx context.Context, req model.Request) (model.Reply, error) {
			reply, err := obey(ctx, req)
			reply.Message.Native = native
			return reply, err
		}
		must(w.decide(w.say("1", refund17).WaitingOn[0].ID, "approve"))(w)
		w.work()
		w.equal(w.requests[1].Messages[1].Native, native)
		w.push("shop", shopYAML+"instructions: Be brief.")
		w.say("2", "hello")
		w.equal(w.ledger().LastResetReason, ledger.CacheScopeChanged)
		w.equal(slices.ContainsFunc(w.requests[2].Messages, func(m model.Message) bool { return m.Native != nil }), false)
	})
}

func TestASessionGoesOnForEver(t *testing.T) {
	for name, configured := range map[string]int{"known window": 8000, "smaller than configured": 128000} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.push("shop", strings.Replace(shopYAML, "test}", fmt.Sprintf("test, context_window: %d}", configured), 1))
				w.limited(8000)
				w.tool = func(context.Context, tool.Call) (tool.Result, error) {
					return tool.Result{Content: strings.Repeat("word ", 200)}, nil
				}
				for i := range 60 {
					w.equal(w.say(fmt.Sprint(i), "lookup {} & lookup {}").Status, "completed")
				}
				w.equal(len(w.messages()), 60*5)
				w.contains(w.shown(), "They talked.")
				l := w.ledger()
				if l.LastResetReason != ledger.Compression || l.PrefixEpoch > 20 {
					w.Fatalf("%d resets, the last for %s", l.PrefixEpoch, l.LastResetReason)
				}
				for _, req := range w.requests {
					if first := slices.IndexFunc(req.Messages, func(m model.Message) bool { return m.Role != model.User }); first >= 0 {
						w.equal(req.Messages[first].Role, model.Assistant)
					}
				}
				if configured == 8000 {
					w.equal(len(w.requests), 120+int(l.PrefixEpoch)) // none overflowed
				}
			})
		})
	}
}

func TestALargeResultIsKeptWholeAndPaged(t *testing.T) {
	scenario(t, func(w *world) {
		whole := strings.Repeat("é0123456789", 30_000)
		w.tool = func(context.Context, tool.Call) (tool.Result, error) { return tool.Result{Content: whole}, nil }
		footer := regexp.MustCompile(`\n\[(End of the result\.|This is .* with (\{.*\})\.)\]$`)
		var read string
		w.push("shop", strings.Replace(shopYAML, "test}", "test, context_window: 100000}", 1))
		w.model = func(ctx context.Context, req model.Request) (model.Reply, error) {
			last := req.Messages[len(req.Messages)-1].Text()
			m := footer.FindStringSubmatch(last)
			if m == nil || req.Summary {
				return obey(ctx, req)
			}
			if read += strings.TrimSuffix(last, m[0]); m[2] == "" {
				return model.Reply{Message: model.Message{Parts: model.TextParts("read")}}, nil
			}
			return model.Reply{Message: model.Message{Calls: []model.Call{{Name: "read_result", Input: m[2]}}}}, nil
		}
		w.equal(w.say("1", "lookup {}").Output, "read")
		w.equal([]bool{read == whole, w.messages()[2].Content == whole}, []bool{true, true})
	})
}

func TestOutputIsValidatedAndRepaired(t *testing.T) {
	for answers, want := range map[string]string{
		`{"n": 1}`:                           `{"n":1}`,
		"Here:\n```json\n{\"n\": 2}\n```":    `{"n":2}`,
		`no|{"n":"three"}|{"n":3}`:           `{"n":3}`,
		`no|still no|{"n":1,"n":2}|{"n": 4}`: ``,
	} {
		scenario(t, func(w *world) {
			w.model = func(context.Context, model.Request) (model.Reply, error) {
				return model.Reply{Message: model.Message{Parts: model.TextParts(strings.Split(answers, "|")[len(w.requests)-1])}}, nil
			}
			got := w.sayWith("1", "count", func(req *engine.TurnRequest) {
				req.OutputSchema = json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer"}}}`)
			})
			w.equal(string(got.OutputJSON), want)
			if want == "" {
				w.failed(got, "output_invalid")
			}
			w.everyRequestExtendsTheLast()
		})
	}
}

func TestAnUploadIsCopiedInFromTheTenantsOwnFolder(t *testing.T) {
	scenario(t, func(w *world) {
		send := func(key string) error {
			w.check(w.store.PutBlob(w.Context(), key, []byte("\x89PNG\r\n\x1a\npicture")))
			req := request("", "")
			req.Input = fmt.Appendf(nil, `[{"type":"image","media_type":"image/png","s3":%q}]`, key)
			_, err := w.process().Send(w.Context(), caller, main, req)
			return err
		}
		w.refused(send("uploads/other/a.png"), "invalid_request")
		w.refused(send("uploads/acme/../other/a.png"), "invalid_request")
		w.check(send("uploads/acme/a.png"))
		w.work()
		w.equal(string(w.requests[0].Messages[0].Parts[0].Data), "\x89PNG\r\n\x1a\npicture")
	})
}
