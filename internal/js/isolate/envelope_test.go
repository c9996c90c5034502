package isolate

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tarry-run/tarry/internal/js/pack"
)

func TestHealthListsExports(t *testing.T) {
	in := tool("")
	in.Package.Source = "\uFEFF" + strings.ReplaceAll(in.Package.Source, "\n", "\r\n") + `
		await new Promise((resolve) => setTimeout(resolve));
		export const hooks = {"tools/pre-execute"() {}, "agent/pre-step"() {}};`
	h, err := newPool(t).Health(t.Context(), in.Package)
	if err != nil || len(h.Tools) != 1 || h.Tools[0].Name != "run" || !h.Tools[0].Idempotent ||
		strings.Join(h.Hooks, " ") != "agent/pre-step tools/pre-execute" {
		t.Errorf("got %+v, %v", h, err)
	}
}

func TestHealthNamesTheFault(t *testing.T) {
	p := newPool(t)
	tools := func(list string) string {
		return `const t = {name: "a", description: "A.", inputSchema: {}, idempotent: false};
			export function execute() {}; export const tools = ` + list
	}
	for _, c := range [][2]string{
		{"", "exports neither tools nor hooks"},
		{"export default {hooks: {}}", "export them by name"},
		{"\nexport const = 1", "package demo: packages/demo/package.js:2:14: SyntaxError"},
		{"\n\nnull.x", "package demo: packages/demo/package.js:3:5: TypeError"},
		{`import "node:fs"`, "imports nothing"},
		{"await new Promise(() => {})", "nothing can settle"},
		{"export const hooks = {};\x00 nonsense", "SyntaxError"},
		{"export const tools = {}", "tools must be an array"},
		{"export const tools = [{}]", "needs a function named execute"},
		{"export const hooks = []", "hooks must be a plain object"},
		{"export const hooks = null", "hooks must be a plain object"},
		{"export const hooks = new Map()", "hooks must be a plain object"},
		{`export const hooks = {"agent/pre-step": 1}`, "agent/pre-step must be a function"},
		{`export const hooks = {start() {}}`, `unknown hook "start"`},
		{tools(`[t, t]`), "two tools are named a"},
		{tools(`[null]`), "tools[0]: expected an object"},
		{tools(`[{...t, name: "Big"}]`), `"Big" must match`},
		{tools(`[{...t, description: " "}]`), "needs a description"},
		{tools(`[{...t, inputSchema: []}]`), "inputSchema of a must be an object"},
		{tools(`[{...t, idempotent: undefined}]`), "tools[0]: idempotent is missing"},
		{tools(`[{...t, idempotent: "yes"}]`), "idempotent: expected true or false"},
		{tools(`[{...t, Name: "b"}]`), `unknown key "Name"`},
		{tools(`Array.from({length: 65}, (_, i) => ({...t, name: "t" + i}))`), "65 tools, and the limit is 64"},
		{strings.Repeat(" ", pack.MaxSourceBytes+1), "the limit is 262144"},
		{"\xff", "not encoded in UTF-8"},
	} {
		_, err := p.Health(t.Context(), module(c[0]).Package)
		wantError(t, err, c[1])
	}
	_, err := p.Health(t.Context(), pack.Package{ID: "demo", Timeout: 61 * time.Second})
	wantError(t, err, "must be from 1ms to 1m0s")
}

func TestToolResults(t *testing.T) {
	p := newPool(t)
	wantContent(t, p, tool(`return tool + "\0é😀" + input.n`), "run\x00é😀2")
	wantContent(t, p, tool(`return {a: [input.n]}`), `{"a":[2]}`)
	wantContent(t, p, tool(``), "null")
	wantContent(t, p, tool(`return "😀".repeat(1e6)`), strings.Repeat("😀", 1e6))
	for body, want := range map[string]string{
		`throw new RangeError("no")`:                        "package demo: packages/demo/package.js:3:21: RangeError: no",
		`throw "no"`:                                        "package demo: packages/demo/package.js: no",
		`return "a".repeat(1e6 + 1)`:                        "over the limit of 1000000 characters",
		`return "a".repeat(2e7)`:                            "over the limit of 1000000 characters",
		`return () => {}`:                                   "a function, which has no JSON",
		`input.a = input; return input`:                     "circular",
		`await new Promise(() => setTimeout(() => null.x))`: "package.js:3:",
	} {
		r, err := run(t, p, tool(body))
		if err != nil || !r.IsError {
			t.Errorf("%s: got isError %t, %v", body, r.IsError, err)
		}
		wantError(t, errors.New(r.Content), want)
	}
	_, err := p.Tool(t.Context(), tool(``), "other", nil)
	wantError(t, err, "it has no tool other")
	nameless := tool(``)
	nameless.TurnID = ""
	_, err = run(t, p, nameless)
	wantError(t, err, "turnId must be a string, and not empty")
}

func TestHookResults(t *testing.T) {
	p := newPool(t)
	hook := func(body, event string, payload any) (string, error) {
		out, err := p.Hook(t.Context(), module(`export const hooks = {async "agent/pre-step"(p, ctx) {`+body+`}}`), event, payload)
		return string(out), err
	}
	payload := map[string]int{"n": 1}
	for body, want := range map[string]string{
		``: "", `return null`: "null", `return [p.n, ctx.event, ctx.tool]`: `[1,"agent/pre-step",null]`,
	} {
		if got, err := hook(body, pack.PreStep, payload); got != want || err != nil {
			t.Errorf("%s: got %q, %v", body, got, err)
		}
	}
	for body, want := range map[string]string{
		`throw new Error("no")`:   "packages/demo/package.js:1:",
		`return "a".repeat(1e6)`:  "over the limit of 1000000 characters",
		`return "a".repeat(17e6)`: "over the limit of",
	} {
		_, err := hook(body, pack.PreStep, payload)
		wantError(t, err, want)
	}
	_, err := hook(``, "toString", payload)
	wantError(t, err, "it has no hook toString")
	_, err = hook(``, pack.PreStep, []int{})
	wantError(t, err, "payload must be an object")
}

func TestBothSidesDecodeStrictly(t *testing.T) {
	for _, data := range []string{
		`{"schemaVersion":1,"content":""}`,
		`{"schemaVersion":2,"content":"","isError":false}`,
		`{"schemaVersion":1,"content":null,"isError":false}`,
		`{"schemaVersion":1,"content":"","isError":false,"more":1}`,
		`{"schemaVersion":1,"content":"","isError":false,"isError":true}`,
	} {
		if _, err := decodeResult([]byte(data)); err == nil {
			t.Errorf("accepted %s", data)
		}
	}
	for _, data := range []string{
		`{"schemaVersion":1,"status":"replaced"}`,
		`{"schemaVersion":1,"status":"unchanged","replacement":1}`,
	} {
		if _, err := decodeReplacement([]byte(data)); err == nil {
			t.Errorf("accepted %s", data)
		}
	}
	p, in := newPool(t), tool(``)
	_, err := p.invoke(t.Context(), in, "tool", envelopeOf(in))
	wantError(t, err, "the invocation has no tool")
	_, err = p.invoke(t.Context(), in, "health", envelopeOf(in))
	wantError(t, err, "unknown key")
}
