package e2e_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
)

func TestGoToolsAnswerFailAndPanicWithoutEndingTheTurn(t *testing.T) {
	divide := tool.New("divide", func(_ context.Context, c tool.Call, in struct{ A, B int }) (map[string]any, error) {
		if in.A < 0 {
			return nil, errors.New("a is negative")
		}
		return map[string]any{"quotient": in.A / in.B, "session": c.Session}, nil
	})
	scenario(t, func(w *world) {
		w.push(`
model: {provider: fake}
tools: [{name: divide, go: true}, {name: unbuilt, go: true}]
policy: {default: allow}`)
		w.model.play(calls(call("divide", `{"a":6,"b":3}`), call("divide", `{"a":-1,"b":1}`), call("divide", `{"a":1,"b":0}`), call("unbuilt", "{}")), says("done"))
		w.ask("s", "go")
		results := w.model.shown(model.Tool)
		for i, want := range []string{`{"quotient":2,"session":"s"}`, "a is negative", "Outcome unknown", "was not called"} {
			w.contains(results[i].Text(), want)
			equal(w, "is an error", results[i].IsError, i > 0)
		}
	}, withEngine(engine.WithTool(divide)))
}

func TestCallsOfAStepRunSideBySide(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent)
		w.model.play(calls(call("mail", `{"to":1}`), call("mail", `{"to":2}`)), says("done"))
		release := w.tools.hold("mail")
		turn := w.send("s", "go")
		w.awaitCalls("mail", 2)
		release()
		w.answer(turn)
		equal(w, "results", w.said("s", "tool"), []string{`mail: {"to":1}`, `mail: {"to":2}`})
	})
}

func TestAFailingToolIsReportedAndNotRetried(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent)
		w.model.play(calls(call("mail", "{}")), says("done"))
		w.tools.handle("mail", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "no stamps", http.StatusServiceUnavailable)
		})
		w.ask("s", "go")
		result := w.model.shown(model.Tool)[0]
		w.contains(result.Text(), "503", "no stamps")
		equal(w, "is an error", result.IsError, true)
		w.ran("mail", "{}")
	})
}

func TestInvalidCallsNeverRunAndLeaveAValidHistory(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent + "  default: allow")
		step := calls(call("mail", ""), call("mail", `{"to": "unfinis`), call("mail", `[1]`),
			call("pay", ""), call("pay", `{"amount":"five"}`), call("no such tool", "{}"), call("", "{}"))
		for i := range step.Calls {
			step.Calls[i].ID = "same"
		}
		w.model.play(step, says("done"))
		w.ask("s", "go")
		w.ran("mail", "{}")
		w.ran("pay")

		results, ids := w.model.shown(model.Tool), map[string]bool{}
		equal(w, "results", len(results), len(step.Calls))
		for i, c := range w.model.shown(model.Assistant)[0].Calls {
			if decode[map[string]any](w, c.Input) == nil || c.Name == "" || ids[c.ID] {
				w.Errorf("no provider would take back %+v", c)
			}
			ids[c.ID] = true
			equal(w, "the result's call", results[i].CallID, c.ID)
			equal(w, "is an error", results[i].IsError, i > 0)
		}
		w.contains(results[4].Text(), "amount")
		w.contains(results[5].Text(), "no such tool")
	})
}
