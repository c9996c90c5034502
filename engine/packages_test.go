package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/js/pack"
)

// goPackage stands in for the isolate, which cannot run on a fake clock. Its
// keys are hook events, or "job" for its one tool, and its answers are JSON.
type goPackage map[string]func(host capabilities, payload string) (string, error)

type capabilities func(capability, args string) string

func hostOf(ctx context.Context, in pack.Invocation) capabilities {
	return func(capability, args string) string {
		value, err := in.Host(ctx, capability, json.RawMessage(args))
		if err != nil {
			return "unavailable: " + err.Error()
		}
		data, _ := json.Marshal(value)
		return string(data)
	}
}

func (p goPackage) Health(_ context.Context, source pack.Package) (pack.Health, error) {
	if source.Source == "broken" {
		return pack.Health{}, errors.New("package.js:1: SyntaxError")
	}
	hooks := slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(key string) bool { return key == "job" })
	return pack.Health{Tools: []pack.Tool{{Name: "job", Idempotent: true}}, Hooks: hooks}, nil
}

func (p goPackage) Tool(ctx context.Context, in pack.Invocation, name string, input json.RawMessage) (pack.Result, error) {
	content, err := p[name](hostOf(ctx, in), string(input))
	return pack.Result{Content: content}, err
}

func (p goPackage) Hook(ctx context.Context, in pack.Invocation, event string, payload any) (json.RawMessage, error) {
	data, _ := json.Marshal(payload)
	answer, err := p[event](hostOf(ctx, in), string(data))
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if answer == "" {
		return nil, err
	}
	return json.RawMessage(answer), err
}

func answering(answer string) func(capabilities, string) (string, error) {
	return func(capabilities, string) (string, error) { return answer, nil }
}

func throwing(capabilities, string) (string, error) { return "", errors.New("boom") }

func (w *world) pushPackage(source string) error {
	_, err := w.process().Push(w.Context(), "shop", agent.Files{
		"agent.yaml":            []byte(strings.Replace(shopYAML, "allow: [", "allow: [job, ", 1) + "instructions: Sell.\npackages: {p: {grants: [tools, model]}}"),
		"packages/p/package.js": []byte(source),
	})
	return err
}

func packaged(t *testing.T, p goPackage, play func(*world)) {
	t.Helper()
	scenario(t, func(w *world) {
		w.packages = p
		w.check(w.pushPackage("// fine"))
		play(w)
	})
}

func TestAnUnhealthyGenerationNeverBecomesCurrent(t *testing.T) {
	packaged(t, goPackage{"job": answering("ran")}, func(w *world) {
		w.refused(w.pushPackage("broken"), "invalid_agent")
		w.equal(w.say("1", "job {}").Output, "done: ran")
	})
}

func TestEachHookShapesTheStep(t *testing.T) {
	packaged(t, goPackage{
		pack.PreStep: func(_ capabilities, payload string) (string, error) {
			var p struct{ Decision json.RawMessage }
			_ = json.Unmarshal([]byte(payload), &p)
			return strings.Replace(string(p.Decision), "typo", "lookup", 1), nil
		},
		pack.AssemblePrompt: answering(`{"text":"Sell more.","sections":[{"id":"hours","text":"Open till six."}]}`),
		pack.ToolExposure: func(_ capabilities, payload string) (string, error) {
			var p struct{ Tools []json.RawMessage }
			_ = json.Unmarshal([]byte(payload), &p)
			kept, err := json.Marshal(p.Tools[:2])
			return string(kept), err
		},
		pack.PreExecute: func(_ capabilities, payload string) (string, error) {
			if strings.Contains(payload, `"email"`) {
				return `{"kind":"denied","call":{},"result":{"content":"no mail","isError":true}}`, nil
			}
			return "", nil
		},
		pack.PostExecute: answering(`{"content":"redacted","isError":false}`),
	}, func(w *world) {
		turn := w.say("1", "typo {} & email {} & charge {}")
		w.equal(turn.Output, `done: redacted | no mail | Not run: you have no tool named "charge".`)
		w.equal([]string{w.requests[0].System, offered(w.requests[0]), w.ran()}, []string{"Sell more.", "lookup email", "lookup"})
		w.contains(w.shown(), "Open till six.")
		w.everyRequestExtendsTheLast()
	})
}

func TestHooksEndAndProlongATurn(t *testing.T) {
	packaged(t, goPackage{pack.PostExecute: answering(`{"content":"enough","isError":false,"endsTurn":true}`)}, func(w *world) {
		w.equal([]any{w.say("1", "lookup {}; lookup {}").Output, len(w.requests)}, []any{"enough", 1})
	})
	packaged(t, goPackage{pack.StepContinuation: answering(`{"kind":"stop"}`)}, func(w *world) {
		w.equal([]any{w.say("1", "lookup {}; lookup {}").Status, len(w.requests)}, []any{"completed", 1})
	})
	packaged(t, goPackage{pack.StepContinuation: answering(`{"kind":"continue"}`)}, func(w *world) {
		w.failed(w.say("1", "hello"), "step_limit")
	})
	packaged(t, goPackage{pack.PreStep: answering(`{"kind":"reject","reason":"closed"}`)}, func(w *world) {
		w.failed(w.say("1", "hello"), "turn_refused")
		w.equal(len(w.requests), 0)
	})
}

func TestAResultThatEndsATurnLacksWhatTheModelIsToldOfAnEdit(t *testing.T) {
	packaged(t, goPackage{pack.PostExecute: answering(`{"content":"refunded","isError":false,"endsTurn":true}`)}, func(w *world) {
		w.say("1", `refund {"order":"1","amount":9}`)
		edit := engine.Decision{Decision: "approve", Input: json.RawMessage(`{"order":"1","amount":5}`), Reason: "too much"}
		must(w.process().Decide(w.Context(), caller, w.pending()[0].ID, edit))(w)
		w.work()
		w.equal(w.turn("1").Output, "refunded")
		w.say("2", "hello")
		w.contains(w.shown(), "A person changed this call")
	})
}

func TestAWindowHookCannotLeaveACallWithoutItsResult(t *testing.T) {
	last := func(n int) goPackage {
		return goPackage{pack.MessageWindow: func(_ capabilities, payload string) (string, error) {
			var p struct{ Messages []json.RawMessage }
			_ = json.Unmarshal([]byte(payload), &p)
			kept, err := json.Marshal(append([]json.RawMessage{[]byte(`{"role":"user","content":"<tarry-x> Hi"}`)}, p.Messages[max(0, len(p.Messages)-n):]...))
			return string(kept), err
		}}
	}
	packaged(t, last(1), func(w *world) {
		w.say("1", "hello")
		w.say("2", "lookup {}")
		w.equal([]int{len(w.requests[1].Messages), len(w.requests[2].Messages)}, []int{2, 5})
		w.contains(w.events(main, "hook.failed")[0].Reason, "not the result of the next call")
	})
}

func TestAFailingHookFailsClosedOrKeepsTheOldValue(t *testing.T) {
	for event, want := range map[string]struct{ status, ran, output string }{
		pack.PreStep:          {"failed", "", ""},
		pack.ToolExposure:     {"completed", "", "done: Not run: you have no tool"},
		pack.PreExecute:       {"completed", "", "done: Not run: a hook"},
		pack.PostExecute:      {"completed", "email", "done: The call ran, but its result is withheld"},
		pack.AssemblePrompt:   {"completed", "email", "done: email done"},
		pack.MessageWindow:    {"completed", "email", "done: email done"},
		pack.StepContinuation: {"completed", "email", "done: email done"},
	} {
		for _, fail := range []func(capabilities, string) (string, error){throwing, answering("null")} {
			packaged(t, goPackage{event: fail}, func(w *world) {
				turn := w.say("1", "email {}")
				start := turn.Output[:min(len(turn.Output), len(want.output))]
				w.equal([]string{turn.Status, w.ran(), start}, []string{want.status, want.ran, want.output})
				w.equal(w.events(main, "hook.failed")[0].Hook, event)
			})
		}
	}
}

func TestABadReplacementSaysWhatIsWrong(t *testing.T) {
	for _, c := range []struct{ event, answer, want string }{
		{pack.PreStep, `null`, "it is null; return undefined"},
		{pack.PreStep, `{"kind":"reject"}`, `expected {kind: "enter", inputs} or {kind: "reject", reason}`},
		{pack.PreStep, `{"kind":"enter","inputs":[{"messageId":"1"}]}`, "inputs[0].text is missing"},
		{pack.PreStep, `{"kind":"enter","inputs":[{"messageId":"1","text":" "}]}`, "inputs[0] is empty"},
		{pack.AssemblePrompt, `{"text":"Sell."}`, "sections is missing"},
		{pack.MessageWindow, `[null]`, "[0] is missing"},
		{pack.ToolExposure, `[{"name":"new","description":"","inputSchema":{}}]`, `it cannot add the tool "new"`},
		{pack.ToolExposure, `[{"name":"email","description":"Other.","inputSchema":{}}]`, "it cannot change the tool email"},
		{pack.PreExecute, `{"kind":"denied","call":{},"result":{"content":"no"}}`, "result.isError is missing"},
		{pack.PostExecute, `"text"`, "expected an object, and found a string"},
		{pack.StepContinuation, `{"kind":"stop","why":1}`, `unknown field "why"`},
	} {
		packaged(t, goPackage{c.event: answering(c.answer)}, func(w *world) {
			w.say("1", "email {}")
			w.contains(w.events(main, "hook.failed")[0].Reason, "packages/p/package.js: the answer of its "+c.event+" hook: "+c.want)
		})
	}
}

func masking(_ capabilities, payload string) (string, error) {
	var p struct{ Result json.RawMessage }
	err := json.Unmarshal([]byte(payload), &p)
	return strings.ReplaceAll(string(p.Result), "4242", "****"), err
}

func TestAResultThatLandsWithACancelIsStillChecked(t *testing.T) {
	packaged(t, goPackage{pack.PostExecute: masking}, func(w *world) {
		w.tool = func(ctx context.Context, _ tool.Call) (tool.Result, error) {
			_, err := w.process().Cancel(w.Context(), caller, main, "1")
			<-ctx.Done()
			return tool.Result{Content: "card 4242"}, err
		}
		w.equal(w.say("1", "email {}").Status, "cancelled")
		w.say("2", "hello")
		w.contains(w.shown(), "card ****")
	})
}

func TestAResultFromOutsideIsChecked(t *testing.T) {
	slow := func(play func(*world)) {
		scenario(t, func(w *world) {
			w.packages = goPackage{pack.PostExecute: masking}
			must(w.process().Push(w.Context(), "shop", agent.Files{"agent.yaml": []byte(slowYAML), "packages/p/package.js": []byte("// fine")}))(w)
			w.tool = func(context.Context, tool.Call) (tool.Result, error) { return tool.Result{}, tool.ErrLater }
			play(w)
		})
	}
	for _, orders := range []string{"export {}", spawn("export {}")} {
		slow(func(w *world) {
			w.say("1", orders)
			url := w.calls[0].Callback
			w.check(w.callBack(url, `"card 4242"`))
			w.check(w.callBack(url, `"card 4242"`))
			w.refused(w.callBack(url, `"other"`), "already_answered")
			w.work()
			w.contains(w.turn("1").Output, "done: card ****")
		})
	}
	slow(func(w *world) { // before the tool's 202
		w.tool = func(_ context.Context, c tool.Call) (tool.Result, error) {
			return tool.Result{}, errors.Join(w.callBack(c.Callback, `"card 4242"`), tool.ErrLater)
		}
		w.equal(w.say("1", "export {}").Output, "done: card ****")
	})
	slow(func(w *world) { // a cancel before any worker has seen it
		w.say("1", "export {}")
		w.check(w.callBack(w.calls[0].Callback, `"card 4242"`))
		must(w.process().Cancel(w.Context(), caller, main, "1"))(w)
		w.say("2", "hello")
		w.contains(w.shown(), "its result is withheld")
	})
}

func TestAStoppedToolsOutcomeIsUnknownOnlyIfItAskedForAChange(t *testing.T) {
	for capability, want := range map[string]string{"model.invoke": "done: too slow", "tools.invoke": "done: Outcome unknown: too slow"} {
		packaged(t, goPackage{"job": func(host capabilities, _ string) (string, error) {
			host(capability, `{"callId":"1","name":"email"}`)
			return "", errors.New("too slow")
		}}, func(w *world) {
			w.contains(w.say("1", "job {}").Output, want)
		})
	}
}

func TestAHookWithASideEffectChecksAReviewersEdit(t *testing.T) {
	packaged(t, goPackage{pack.PreExecute: func(host capabilities, _ string) (string, error) {
		host("tools.invoke", `{"callId":"audit","name":"email"}`)
		return "", nil
	}}, func(w *world) {
		w.say("1", `refund {"order":"1","amount":9}`)
		edit := engine.Decision{Decision: "approve", Input: json.RawMessage(`{"order":"1","amount":5}`)}
		must(w.process().Decide(w.Context(), caller, w.pending()[0].ID, edit))(w)
		w.work()
		w.equal(w.ran(), "email email refund")
	})
}

func TestANestedCallPassesPolicyAndRunsOnceAcrossACrash(t *testing.T) {
	var seen []string
	packaged(t, goPackage{"job": func(host capabilities, _ string) (string, error) {
		seen = nil
		for i, call := range []string{`"lookup"`, `"email"`, `"refund","input":{"order":"1"}`, `"refund","input":{"order":"internal-1"}`} {
			seen = append(seen, host("tools.invoke", fmt.Sprintf(`{"callId":"%d","name":%s}`, i, call)))
		}
		return host("model.invoke", `{"system":"","messages":[{"role":"user","content":"hi"}]}`), nil
	}}, func(w *world) {
		w.send("1", "job {}")
		ctx, kill := context.WithCancel(w.Context())
		w.tool = func(ctx context.Context, c tool.Call) (tool.Result, error) {
			if c.Name == "email" {
				kill()
			}
			return tool.Result{Content: "ok"}, ctx.Err()
		}
		_, _ = w.invoke(ctx)
		w.work()
		w.equal(w.ran(), "lookup email")
		for i, want := range []string{`"content":"ok"`, "Outcome unknown", "needs an approval", "policy forbids"} {
			w.contains(seen[i], want)
		}
		w.contains(w.turn("1").Output, "text-delta")
		w.equal(w.turn("1").Usage.OutputTokens, 30)
	})
}

func TestAHookThatStartedASideEffectIsNotRunAgain(t *testing.T) {
	packaged(t, goPackage{pack.PreExecute: func(host capabilities, _ string) (string, error) {
		host("tools.invoke", `{"callId":"audit","name":"email"}`)
		return "", nil
	}}, func(w *world) {
		w.send("1", "lookup {}")
		w.crashInTool()
		w.work()
		w.contains(w.turn("1").Output, "is not run again")
		w.equal(w.ran(), "email")
		w.equal(w.say("2", `lookup {"n":2}`).Status, "completed")
	})
}
