package e2e_test

import (
	"net/http"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
)

// everyCapability returns a line for each: its reason, or a part of its value.
const everyCapability = `const lines = [];
const note = async (promise, pick) => {
  const r = await promise;
  lines.push(r.status === "unavailable" ? r.reason : String(await pick(r)));
  return r;
};
await note(ctx.model.invoke({system: "Echo.", messages: [{role: "user", content: "hi"}]}),
  async (r) => { const seen = []; for await (const e of r.events) seen.push(e.text ?? e.type); return seen; });
for (const name of ["mail", "mail", "pay"]) await note(ctx.tools.invoke({callId: name, name, input: {amount: 1}}), (r) => r.content);
for (const fact of ["a", "b"]) await note(ctx.memory.write({scope: "bot", fact}), (r) => r.value.facts);
await note(ctx.memory.forget({scope: "bot", fact: "a"}), (r) => r.value.facts);
await note(ctx.memory.read({scope: "bot"}), (r) => r.value.facts);
const file = {path: "n/é.bin", bytes: new Uint8Array(300).fill(255), expectedGenerationId: null};
const made = await note(ctx.workspace.write(file), (r) => r.value.status);
await note(ctx.workspace.write({...file, bytes: "other"}), (r) => r.value.status);
await note(ctx.workspace.read(file.path), (r) => r.value.bytes[299]);
await note(ctx.workspace.list(), (r) => r.value.entries.map((e) => [e.path, e.size]));
await note(ctx.workspace.delete({path: file.path, expectedGenerationId: made.value?.generationId}), (r) => r.value.status);
await note(ctx.workspace.stat(file.path), (r) => r.value.status);
await note(ctx.connection("crm"), async (c) => (await c.fetch("/echo", {method: "POST", body: "é"})).text());
await note(ctx.notify({notificationId: "n", title: "Hello", body: ""}), (r) => r.status);
await note(ctx.schedule({callId: "c", input: {action: "create", name: "later", prompt: "Go on.", schedule: "in 48h"}}), (r) => r.value.status);
return {lines, grants: (await ctx.capabilities.list()).value};`

func TestAPackageHasEveryCapabilityThatItIsGrantedAndNoOther(t *testing.T) {
	type report struct{ Lines, Grants []string }
	scenario(t, func(w *world) {
		w.pushPackages(packagedAgent+`connections: {crm: {url: $TOOLS/crm}}
packages: {all: {grants: [model, tools, memory, workspace, notify, schedule, connection:crm], timeout: 1m}}`,
			sources{"all": jsTool("granted", everyCapability), "none": jsTool("ungranted", everyCapability)})
		w.model.answer(func(req model.Request) model.Message {
			if len(req.Messages) > 1 || req.System == "Echo." {
				return says("ho")
			}
			return calls(call("granted", "{}"), call("ungranted", "{}"))
		})
		w.ask("s", "go")
		results := w.said("s", "tool")
		w.contains(results[0], `{"lines"`)
		equal(w, "the granted package", decode[report](w, results[0]), report{
			Lines: []string{
				"ho,finish", "mail: " + amount(1), "mail: " + amount(1), "this call needs an approval, which a package cannot wait for",
				"a", "a,b", "b", "b", "ok", "conflict", "255", "n/é.bin,300", "ok", "not-found", "crm/echo: é", "recorded", "active",
			},
			Grants: []string{"connection:crm", "memory", "model", "notify", "schedule", "tools", "workspace"},
		})
		refusals := decode[report](w, results[1])
		equal(w, "refusals and grants", []int{len(refusals.Lines), len(refusals.Grants)}, []int{17, 0})
		for _, line := range refusals.Lines {
			w.contains(line, "package none is not granted")
		}

		w.ran("mail", amount(1))
		w.ran("pay")
		equal(w, "events", w.events("s", "nested_call."), []string{"nested_call.started", "nested_call.completed"})
		equal(w, "who is charged", w.event("s", "model.invoked").Package, "all")
		equal(w, "the notification", w.notified("notification").NotificationID, "n")
		var schedules engine.List[engine.Schedule]
		w.ok(w.api.Do(w.ctx, "GET", "/v1/sessions/s/schedules", nil, &schedules))
		equal(w, "schedules", len(schedules.Data), 1)
		w.ok(w.api.Do(w.ctx, "DELETE", "/v1/sessions/s/schedules/later", nil, nil))
	})
}

func TestAPackageSeesNothingOfAnotherTenantOrAnEarlierInvocation(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushPackages(packagedAgent+"packages: {p: {grants: [memory, workspace]}}", sources{"p": "let runs = 0;" + jsTool("look", `
const found = [runs++, globalThis.left ?? null, (await ctx.memory.read({scope: "bot"})).value.facts, (await ctx.workspace.stat("f")).value.status];
globalThis.left = "behind";
await ctx.memory.write({scope: "bot", fact: "kept"});
await ctx.workspace.write({path: "f", bytes: "kept", expectedGenerationId: null});
return found;`)})
		const nothing = `[0,null,[],"not-found"]`
		equal(w, "at first", w.resultsOf("s", call("look", "{}"))[0], nothing)
		equal(w, "again", w.resultsOf("s", call("look", "{}"))[0], `[0,null,["kept"],"ok"]`)

		other, ref := engine.Caller{Tenant: "other"}, engine.Ref{Session: "s"}
		turn, err := w.stack.Engine.Send(w.ctx, other, ref, turnRequest("", "go"))
		w.ok(err)
		w.eventually("the other tenant's turn", func() bool {
			turn, err = w.stack.Engine.Turn(w.ctx, other, ref, turn.ID, 0)
			w.ok(err)
			return turn.Ended()
		})
		equal(w, "in another tenant", texts(w.model.shown(model.Tool)), []string{nothing})
	})
}

func TestAConnectionStaysUnderItsBaseURL(t *testing.T) {
	scenario(t, func(w *world) {
		elsewhere := newToolServer(w.T)
		w.tools.handle("crm/moved", func(rw http.ResponseWriter, r *http.Request) {
			http.Redirect(rw, r, elsewhere.url+"/mail", http.StatusTemporaryRedirect)
		})
		w.pushPackages(packagedAgent+"connections: {crm: {url: $TOOLS/crm}}\npackages: {p: {grants: [connection:crm]}}", sources{"p": jsTool("get", `
const crm = await ctx.connection("crm");
return Promise.all(input.paths.map(async (path) => String((await crm.fetch(path)).status)));`)})
		paths := []string{"/moved", elsewhere.url + "/mail", elsewhere.url[len("http:"):] + "/mail", "/../mail", "/%2e%2e/mail", "/fine"}
		statuses := w.resultsOf("s", call("get", encode(map[string]any{"paths": paths})))[0]
		equal(w, "statuses", decode[[]string](w, statuses), []string{"307", "unavailable", "unavailable", "unavailable", "unavailable", "200"})
		equal(w, "requests elsewhere", len(elsewhere.calls("mail")), 0)
		w.ran("mail")
	})
}
