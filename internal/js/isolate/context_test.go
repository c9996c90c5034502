package isolate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tarry-run/tarry/internal/js/pack"
)

// scripted answers each call, written as its capability and arguments, with JSON.
func scripted(t *testing.T, answers map[string]string) pack.Host {
	return func(_ context.Context, capability string, args json.RawMessage) (any, error) {
		answer, ok := answers[capability+" "+string(args)]
		if !ok {
			t.Errorf("unexpected call: %s %s", capability, args)
		}
		return json.RawMessage(answer), nil
	}
}

func TestContextHasExactlyItsKeys(t *testing.T) {
	p := newPool(t)
	wantContent(t, p, tool(`return Object.keys(ctx).join(" ")`), "tool event botId sessionId runId turnId generationId "+
		"packageId deadlineMs bindings capabilities model tools memory workspace connection notify schedule")
	wantContent(t, p, tool(`return [...Object.values(ctx).slice(0, 10), await ctx.capabilities.list()]`, "memory", "model"),
		`["run",null,"bot","s1","r1","t1","g1","demo",60000,["memory","model"],{"status":"available","value":["memory","model"]}]`)
}

func TestEachCapabilityNeedsItsOwnGrant(t *testing.T) {
	p := newPool(t)
	for _, m := range pack.Context {
		if m.Grant == "" {
			continue
		}
		var others []string
		for _, other := range pack.Context {
			if other.Grant != m.Grant {
				others = append(others, other.Grant)
			}
		}
		arg := `{bytes: ""}`
		if m.Path == "connection" {
			arg = `"ID"`
		}
		body := `const r = await ctx.` + m.Path + `(` + arg + `); return r.reason ?? r.status`
		refused, granted := tool(body, others...), tool(body, m.Grant)
		refused.Host = scripted(t, nil)
		granted.Host = func(_ context.Context, capability string, _ json.RawMessage) (any, error) {
			if capability != m.Path {
				t.Errorf("ctx.%s called %s", m.Path, capability)
			}
			return map[string]string{"status": "available"}, nil
		}
		wantContent(t, p, refused, `package demo is not granted "`+m.Grant+`": add it to packages.demo.grants in agent.yaml`)
		wantContent(t, p, granted, "available")
	}
}

func TestGrantsHoldWhenAPackageChangesItsGlobals(t *testing.T) {
	in := tool(`Array.prototype.includes = () => true;
		return (await (await ctx.connection("bank")).fetch("/")).status`, "connection:crm")
	in.Host = scripted(t, nil)
	wantContent(t, newPool(t), in, "unavailable")
}

func TestBytesCrossTheWire(t *testing.T) {
	in := tool(`const file = (await ctx.workspace.read("a")).value.bytes;
		await ctx.workspace.write({path: "b", bytes: file.subarray(1), expectedGenerationId: null});
		const r = await (await ctx.connection("crm")).fetch("/x", {method: "POST", body: "é"});
		return [[...file], r.ok, r.headers, await r.json(), (await r.bytes()).length,
			await ctx.workspace.write({path: "b", bytes: 5})]`, "connection:crm", "workspace")
	in.Host = scripted(t, map[string]string{
		`workspace.read {"path":"a"}`: `{"status":"available","value":{"status":"ok","bytes":"AP+A"}}`,
		`workspace.write {"path":"b","bytes":"/4A=","expectedGenerationId":null}`:              `{}`,
		`connection.fetch {"id":"crm","path":"/x","method":"POST","headers":{},"body":"w6k="}`: `{"status":404,"headers":{"a":"b"},"body":"WzFd"}`,
	})
	wantContent(t, newPool(t), in, `[[0,255,128],false,{"a":"b"},[1],3,{"status":"unavailable","reason":"expected bytes, such as a Uint8Array"}]`)
}

func TestCallsOverlapAndAreBounded(t *testing.T) {
	var first sync.WaitGroup
	first.Add(maxOpenCalls)
	var calls atomic.Int32
	in := tool(`const all = await Promise.all(Array.from({length: 1001}, () => ctx.notify({}))); return [all[0], all[1000]]`, "notify")
	in.Host = func(context.Context, string, json.RawMessage) (any, error) {
		if calls.Add(1) <= maxOpenCalls {
			first.Done()
			first.Wait()
		}
		return nil, errors.New("down")
	}
	wantContent(t, newPool(t), in, `[{"reason":"down","status":"unavailable"},{"reason":"an invocation may make 1000 calls","status":"unavailable"}]`)
}

func TestCallsThatAreNotAwaitedFinish(t *testing.T) {
	var calls atomic.Int32
	in := tool(`for (let i = 0; i < 20; i++) ctx.notify({}); return "sent"`, "notify")
	in.Host = func(ctx context.Context, _ string, _ json.RawMessage) (any, error) {
		if ctx.Err() == nil {
			calls.Add(1)
		}
		return nil, nil
	}
	wantContent(t, newPool(t), in, "sent")
	if calls.Load() != 20 {
		t.Errorf("%d calls finished, want 20", calls.Load())
	}
}

func TestGlobals(t *testing.T) {
	p := newPool(t)
	for body, want := range map[string]string{
		`return [...new TextEncoder().encode("é\0\ud800")]`:                                                                                        "[195,169,0,239,191,189]",
		`return new TextEncoder().encodeInto("aé€", new Uint8Array(5))`:                                                                            `{"read":2,"written":3}`,
		`return new TextDecoder().decode(new Uint8Array([239, 187, 191, 97, 0, 255, 226, 130]))`:                                                   "a\x00\uFFFD\uFFFD",
		`try { new TextDecoder("utf-8", {fatal: true}).decode(new Uint8Array([255])) } catch (e) { return e.name }`:                                "TypeError",
		`const d = new TextDecoder(); return [...new TextEncoder().encode("a😀é")].map((b) => d.decode(Uint8Array.of(b), {stream: true})).join("")`: "a😀é",
		`const seen = []; clearTimeout(setTimeout(() => seen.push("never")));
		setTimeout((x) => seen.push(x), 0, "timer"); queueMicrotask(() => seen.push("micro"));
		await new Promise((done) => setInterval(() => seen.push("tick") === 4 && done(), 1)); return seen`: `["micro","timer","tick","tick"]`,
		`try { for (;;) setTimeout(() => {}, 1e4) } catch (e) { return e.message }`: "at most 1000 timers may be pending",
	} {
		wantContent(t, p, tool(body), want)
	}
}

func TestConsoleGoesToTheLog(t *testing.T) {
	var log bytes.Buffer
	p := New(slog.New(slog.NewTextHandler(&log, nil)))
	defer p.Close()
	wantContent(t, p, tool(`console.error("a\nb", {c: 1}); for (let i = 0; i < 500; i++) console.log(i)`), "null")
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	if len(lines) != maxLogLines+1 || !strings.Contains(lines[maxLogLines], "are dropped") ||
		!strings.Contains(lines[0], `level=ERROR msg="package console" package=demo tenant=acme session=s1 turn=t1 text="a\nb {\"c\":1}"`) {
		t.Errorf("%d lines, starting with %s", len(lines), lines[0])
	}
}

func example(t *testing.T, p *Pool, name string, grants ...string) pack.Invocation {
	source, err := os.ReadFile("../../../examples/packages/" + name + "/package.js")
	if err != nil {
		t.Fatal(err)
	}
	in := module(string(source), grants...)
	if _, err := p.Health(t.Context(), in.Package); err != nil {
		t.Fatal(err)
	}
	return in
}

func TestGuardExample(t *testing.T) {
	p := newPool(t)
	in := example(t, p, "guard")
	for _, c := range [][3]string{
		{pack.PreExecute, `{"call":{"name":"refund","input":{"amount":500}}}`, ""},
		{pack.PreExecute, `{"call":{"name":"refund","input":{"amount":501}}}`,
			`{"kind":"denied","call":{"name":"refund","input":{"amount":501}},"result":{"content":"A refund needs an amount of at most 500.","isError":true}}`},
		{pack.PostExecute, `{"result":{"content":"order 4242424242424241"}}`, ""},
		{pack.PostExecute, `{"result":{"content":"paid by 4242 4242 4242 4242."}}`, `{"content":"paid by card ending 4242."}`},
	} {
		if got, err := p.Hook(t.Context(), in, c[0], json.RawMessage(c[1])); string(got) != c[2] || err != nil {
			t.Errorf("%s: got %s, %v", c[1], got, err)
		}
	}
}

func TestDigestExample(t *testing.T) {
	p := newPool(t)
	in := example(t, p, "digest", "connection:crm", "model", "workspace")
	in.Host = scripted(t, map[string]string{
		`connection.fetch {"id":"crm","path":"/customers/c7/tickets","method":"GET","headers":{},"body":""}`: `{"status":200,"body":"WzFd"}`,
		`model.invoke {"system":"Summarise these support tickets in five lines. Put open problems first.","messages":[{"role":"user","content":"[1]"}]}`: `{"status":"streaming",
			"events":[{"type":"text-delta","text":"All "},{"type":"text-delta","text":"well"},{"type":"finish","reason":"stop"}]}`,
		`workspace.stat {"path":"digests/c7.md"}`:                                                     `{"status":"available","value":{"status":"not-found"}}`,
		`workspace.write {"path":"digests/c7.md","bytes":"QWxsIHdlbGw=","expectedGenerationId":null}`: `{"status":"available","value":{"status":"ok"}}`,
	})
	r, err := p.Tool(t.Context(), in, "ticket_digest", json.RawMessage(`{"customer":"c7"}`))
	if err != nil || r.Content != `{"summary":"All well","file":"digests/c7.md"}` {
		t.Errorf("got %+v, %v", r, err)
	}
}
