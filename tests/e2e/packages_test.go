package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
)

// packagedAgent is gatedAgent, with every tool but pay allowed.
const packagedAgent = gatedAgent + "  ask: [pay]\n  default: allow\n"

// sources holds packages' JavaScript by their names.
type sources map[string]string

func (w *world) tryPackages(yaml string, packages sources) (engine.Generation, error) {
	files := agent.Files{"agent.yaml": []byte(strings.ReplaceAll(yaml, "$TOOLS", w.tools.url))}
	for name, source := range packages {
		files["packages/"+name+"/package.js"] = []byte(source)
	}
	return w.api.Push(w.ctx, agentName, files)
}

// pushPackages is push with packages.
func (w *world) pushPackages(yaml string, packages sources) string {
	w.Helper()
	g, err := w.tryPackages(yaml, packages)
	w.ok(err)
	return g.ID
}

// jsTool is a package with one tool, whose body starts on line 3.
func jsTool(name, body string) string {
	return fmt.Sprintf(`export const tools = [{name: %q, description: "Does it.", inputSchema: {}, idempotent: false}];
export async function execute(tool, input, ctx) {
%s
}
`, name, body)
}

// resultsOf runs a turn of one step of calls, and returns what the model is shown of them.
func (w *world) resultsOf(session string, step ...model.Call) []string {
	w.Helper()
	w.model.play(calls(step...), says("done"))
	w.ask(session, "go")
	results := texts(w.model.shown(model.Tool))
	return results[len(results)-len(step):]
}

func TestAPackageThatThrowsOrRunsAwayFailsOnlyItsCall(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushPackages(packagedAgent+"packages: {slow: {grants: [memory], timeout: 1s}}", sources{
			"sums": jsTool("half", `if (input.n % 2) throw new RangeError("odd"); return {half: input.n / 2, by: ctx.botId};`),
			"slow": jsTool("spin", `await ctx.memory.read({scope: "bot"}); for (;;) new Promise(() => { for (;;); });`),
		})
		results := w.resultsOf("s", call("half", `{"n":6}`), call("half", `{"n":7}`), call("spin", "{}"))
		equal(w, "the result", results[0], `{"half":3,"by":"support"}`)
		w.contains(results[1], "package sums: packages/sums/package.js:3:", "RangeError: odd")
		equal(w, "the runaway", results[2], "package slow: packages/slow/package.js: stopped at its deadline of 1000 ms")
	})
}

func TestACancelStopsARunningPackage(t *testing.T) {
	const stall = `await (await ctx.connection("tools")).fetch("/stall", {method: "%s"});`
	scenario(t, func(w *world) {
		w.tools.hold("stall")
		w.pushPackages(packagedAgent+"connections: {tools: {url: $TOOLS}}\npackages: {p: {grants: [connection:tools], timeout: 1m}}", sources{
			"p": jsTool("job", fmt.Sprintf(stall, "POST")) +
				`export const hooks = {async "tools/post-execute"(_, ctx) {` + fmt.Sprintf(stall, "GET") + `}};`,
		})
		w.model.play(calls(call("job", "{}"), call("mail", "{}")))
		turn := w.send("s", "go")
		w.awaitCalls("stall", 2)
		w.cancel(turn)
		w.await(turn, "cancelled")
		results := w.said("s", "tool")
		w.contains(results[0], "Outcome unknown: package p: packages/p/package.js: stopped, because its turn")
		w.contains(results[1], "its result is withheld")
		w.contains(w.event("s", "hook.failed").Reason, "stopped, because its turn")
	})
}

// event returns a session's first event of a type.
func (w *world) event(session, kind string) (found engine.Event) {
	w.Helper()
	events, err := w.api.Events(w.ctx, session, 0)
	w.ok(err)
	for _, e := range events {
		if e.Type == kind {
			return e
		}
	}
	w.Fatalf("no %s event in %s", kind, encode(events))
	return found
}

const everyHook = `export const hooks = {
  "agent/pre-step": ({inputs}) => inputs[0]?.text === "forget" ? null
    : {kind: "enter", inputs: inputs.map((i) => ({...i, text: i.text.toUpperCase()}))},
  "system-prompt/assemble": ({assembly, context}) =>
    ({text: assembly.text + " Be brief.", sections: [...assembly.sections, {id: "who", text: "Session " + context.sessionId}]}),
  "agent/message-window": ({messages}) => [{role: "user", content: "Earlier."}, ...messages],
  "agent/tool-exposure": ({tools}) => tools.filter((t) => t.name !== "pay"),
  "tools/pre-execute": ({call}) => call.input.to === "all" ? {kind: "denied", call, result: {content: "No spam.", isError: true}} : undefined,
  "tools/post-execute": ({result}) => ({...result, content: result.content + " a"}),
  "agent/step-continuation": ({step}) => ({kind: step.number < 3 ? "continue" : "stop"}),
};`

func TestEveryHookShapesATurn(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushPackages(packagedAgent+"instructions: Help.", sources{
			"a": everyHook,
			"b": `export const hooks = {"tools/post-execute": ({result}) => ({...result, content: result.content + " b"})};`,
		})
		w.model.play(calls(call("mail", `{"to":"all"}`), call("mail", `{"to":"ann"}`)), says("early"), says("done"))
		equal(w, "the answer", w.ask("s", "go"), "done")
		last := w.model.requests()[2]
		equal(w, "the prompt", last.System, "Help. Be brief.")
		equal(w, "the tools", len(last.Tools), 1)
		w.contains(strings.Join(texts(w.model.shown(model.User)), "|"), "Earlier.|", "GO|", "agent_hook_context", "Session s")
		equal(w, "the results", texts(w.model.shown(model.Tool)), []string{"No spam.", `mail: {"to":"ann"} a b`})
		equal(w, "failures", len(w.events("s", "hook.failed")), 0)

		failed := w.await(w.send("s", "forget"), "failed")
		equal(w, "the code", failed.Error.Code, "hook_failed")
		w.contains(w.event("s", "hook.failed").Reason, "package a", "agent/pre-step", "return undefined")
	})
}

func TestAHookSeesAClientsResult(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushPackages(`{model: {provider: fake}, tools: [{name: scan, client: true}], policy: {default: allow}}`, sources{
			"p": `export const hooks = {"tools/post-execute": ({call, result}) => ({...result, content: call.name + ": " + result.content.slice(-4)})};`,
		})
		w.model.play(calls(call("scan", "{}")), says("done"))
		turn := w.send("s", "go")
		asked := w.await(turn, "waiting").WaitingOn[0]
		w.ok(w.api.Supply(w.ctx, "s", engine.ToolResult{CallID: asked.ID, Content: []byte(`"4000 0000 0000 4242"`)}))
		w.answer(turn)
		equal(w, "the results", w.said("s", "tool"), []string{"scan: 4242"})
	})
}

func TestATurnKeepsItsPackagesAndOnlyHealthyOnesBecomeCurrent(t *testing.T) {
	scenario(t, func(w *world) {
		version := func(v string) sources { return sources{"p": jsTool("version", `return "`+v+` " + ctx.generationId;`)} }
		first := w.pushPackages(packagedAgent, version("one"))
		w.model.play(calls(pay(5)), calls(call("version", "{}")), says("done"))
		turn := w.send("waits", "go")
		approval := w.pending("waits", 1)[0]

		second := w.pushPackages(packagedAgent, version("two"))
		_, err := w.tryPackages(packagedAgent, version(`"three`))
		w.refused(err, http.StatusBadRequest)
		w.contains(err.Error(), "packages/p/package.js:3", "SyntaxError")

		w.restart()
		w.decide(approval, approve)
		w.answer(turn)
		equal(w, "the waiting turn's", w.said("waits", "tool")[1], "one "+first)
		equal(w, "a new turn's", w.resultsOf("waits", call("version", "{}"))[0], "two "+second)

		var history engine.List[engine.Generation]
		w.ok(w.api.Do(w.ctx, "GET", "/v1/agents/support/generations", nil, &history))
		equal(w, "generations", len(history.Data), 2)
		w.ok(w.api.Do(w.ctx, "POST", "/v1/agents/support/revert", struct{}{}, nil))
		equal(w, "after a revert", w.resultsOf("waits", call("version", "{}"))[0], "one "+first)
	})
}

func TestTheExamplePackages(t *testing.T) {
	scenario(t, func(w *world) {
		examples := sources{}
		for _, name := range []string{"guard", "digest"} {
			source, err := os.ReadFile("../../examples/packages/" + name + "/package.js")
			w.ok(err)
			examples[name] = string(source)
		}
		w.pushPackages(`
model: {provider: fake}
tools: [{name: refund, http: {url: $TOOLS/refund}}]
policy: {default: allow}
connections: {crm: {url: $TOOLS/crm}}
packages: {guard: {grants: [notify]}, digest: {grants: [connection:crm, model, workspace]}}`, examples)
		w.tools.reply("crm/customers/ann/tickets", "Charged twice on 4242 4242 4242 4242.")
		w.model.answer(func(req model.Request) model.Message {
			switch last := req.Messages[len(req.Messages)-1]; {
			case strings.HasPrefix(req.System, "Summarise"):
				return says("Open: " + last.Text())
			case last.Role == model.Tool:
				return says("done")
			}
			return calls(call("ticket_digest", `{"customer":"ann"}`), call("refund", amount(900)), call("refund", amount(9)))
		})
		w.ask("s", "go")
		equal(w, "the results", w.said("s", "tool"), []string{
			`{"summary":"Open: Charged twice on card ending 4242.","file":"digests/ann.md"}`,
			"A refund needs an amount of at most 500.", "refund: " + amount(9),
		})
		equal(w, "the notification", w.notified("notification").Title, "Refund denied")
	})
}
