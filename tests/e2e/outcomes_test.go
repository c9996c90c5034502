package e2e_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
)

const gatewayAgent = `
model: {provider: fake}
tools:
  - {name: refund, http: {url: $TOOLS/refund}}
  - {name: book, idempotent: true, http: {url: $TOOLS/book}}
policy: {default: allow}
`

// failFirst has a tool answer its first call with a status, and the rest with "ok".
func (w *world) failFirst(name string, status int, retryAfter string) {
	w.tools.handle(name, func(rw http.ResponseWriter, _ *http.Request) {
		if len(w.tools.calls(name)) > 1 {
			_, _ = io.WriteString(rw, "ok")
			return
		}
		rw.Header().Set("Retry-After", retryAfter)
		http.Error(rw, "the gateway gave up", status)
	})
}

func TestARefundBehindAGatewaysTimeoutIsNotPaidTwice(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatewayAgent)
		w.failFirst("refund", http.StatusGatewayTimeout, "")
		w.model.play(calls(call("refund", amount(5))), calls(call("refund", amount(5))), says("done"))
		turn := w.send("s", "go")
		repeat := w.pending("s", 1)[0]
		w.contains(w.model.shown(model.Tool)[0].Text(), "Outcome unknown", "504", "the gateway gave up")
		w.decide(repeat, deny)
		w.answer(turn)
		w.ran("refund", amount(5))
	})
}

func TestAnIdempotentCallIsSentAgainUnderItsKey(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatewayAgent)
		w.failFirst("book", http.StatusServiceUnavailable, "1")
		w.model.play(calls(call("book", "{}")), says("done"))
		w.ask("s", "go")
		sent := w.tools.calls("book")
		equal(w, "results", w.said("s", "tool"), []string{"ok"})
		equal(w, "the second key", sent[1].header.Get("Idempotency-Key"), sent[0].header.Get("Idempotency-Key"))
		equal(w, "events", w.events("s", "call."), strings.Fields("call.started call.deferred call.started call.completed"))
	})
}

func TestALongRetryAfterIsAWaitThatCanBeCancelled(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatewayAgent)
		w.failFirst("book", http.StatusTooManyRequests, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		w.model.play(calls(call("book", "{}")))
		turn := w.send("s", "go")
		w.eventually("the wait", func() bool { turn = w.refresh(turn); return turn.Status == "waiting" })
		wait := turn.WaitingOn[0]
		equal(w, "the wait", []any{wait.Kind, wait.ExpiresAt.Sub(wait.Since).Round(10 * time.Minute)}, []any{"retry", time.Hour})
		w.cancel(turn)
		w.await(turn, "cancelled")
		w.contains(w.said("s", "tool")[0], "429", "stopped before the next try")
		w.ran("book", "{}")
	})
}

// pushFetcher pushes an agent whose package has the tool crm, with this body.
func (w *world) pushFetcher(body string) {
	w.Helper()
	_, err := w.api.Push(w.ctx, agentName, agent.Files{
		"agent.yaml": []byte(strings.ReplaceAll(gatewayAgent+"connections: {crm: {url: $TOOLS}}\npackages: {crm: {grants: [tools, 'connection:crm']}}", "$TOOLS", w.tools.url)),
		"packages/crm/package.js": []byte(`export const tools = [{name: "crm", description: "CRM", inputSchema: {type: "object"}, idempotent: false}];
export async function execute(tool, input, ctx) { const crm = await ctx.connection("crm"); ` + body + ` }`),
	})
	w.ok(err)
}

func TestAPackageCannotHideAWriteOfUnknownOutcome(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushFetcher(`return "status " + (await crm.fetch("/refund", {method: "POST"})).status`)
		w.failFirst("refund", http.StatusBadGateway, "")
		w.model.play(calls(call("crm", "{}")), calls(call("crm", "{}")))
		w.send("s", "go")
		w.pending("s", 1)
		w.contains(w.model.shown(model.Tool)[0].Text(), "Outcome unknown", "connection crm", "status 502")
		w.ran("refund", "")
	})
}

func TestAPackagesReadsAndIdempotentCallsAreRepeated(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushFetcher(`const text = async (path) => (await crm.fetch(path)).text().catch((e) => e.message);
return [(await ctx.tools.invoke({callId: "1", name: "book", input: {}})).content, await text("/busy"), await text("/latin"), await text("/pdf")].join("|")`)
		w.failFirst("book", http.StatusGatewayTimeout, "")
		w.failFirst("busy", http.StatusTooManyRequests, "0.3")
		w.tools.reply("pdf", "%PDF-1.7")
		w.tools.handle("latin", func(rw http.ResponseWriter, _ *http.Request) {
			rw.Header().Set("Content-Type", "text/plain; charset=iso-8859-1")
			_, _ = io.WriteString(rw, "caf\xe9")
		})
		w.model.play(calls(call("crm", "{}")), says("done"))
		w.ask("s", "go")
		equal(w, "results", w.said("s", "tool"), []string{"ok|ok|café|the body is not text (application/pdf, 8 bytes)"})
	})
}
