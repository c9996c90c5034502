package isolate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarry-run/tarry/internal/js/pack"
)

func newPool(t testing.TB) *Pool {
	p := New(nil)
	t.Cleanup(func() {
		p.Close()
		wantChildren(t, 0)
	})
	return p
}

// wantChildren counts this process's children, zombies too, where /proc shows them.
func wantChildren(t testing.TB, want int) {
	t.Helper()
	if runtime.GOOS != "linux" {
		return
	}
	entries, _ := os.ReadDir("/proc")
	have := 0
	for _, e := range entries {
		status, _ := os.ReadFile("/proc/" + e.Name() + "/status")
		if strings.Contains(string(status), "\nPPid:\t"+strconv.Itoa(os.Getpid())+"\n") {
			have++
		}
	}
	if have != want {
		t.Errorf("%d child processes, want %d", have, want)
	}
}

func module(source string, grants ...string) pack.Invocation {
	return pack.Invocation{
		Package: pack.Package{ID: "demo", Source: source, Grants: grants, Timeout: time.Minute},
		Tenant:  "acme", BotID: "bot", SessionID: "s1", RunID: "r1", TurnID: "t1", GenerationID: "g1",
	}
}

// tool makes a package whose tool has this body, on line 3.
func tool(body string, grants ...string) pack.Invocation {
	return module(`export const tools = [{name: "run", description: "Runs.", inputSchema: {}, idempotent: true}];
export async function execute(tool, input, ctx) {
`+body+"\n}", grants...)
}

func run(t testing.TB, p *Pool, in pack.Invocation) (pack.Result, error) {
	return p.Tool(t.Context(), in, "run", json.RawMessage(`{"n":2}`))
}

func wantContent(t testing.TB, p *Pool, in pack.Invocation, want string) {
	t.Helper()
	if r, err := run(t, p, in); err != nil || r.IsError || r.Content != want {
		t.Errorf("got %.600q (isError %t), %v\nwant %.600q", r.Content, r.IsError, err, want)
	}
}

func wantError(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

var endless = map[string]string{
	"busy loop":         `for (;;) {}`,
	"regexp":            `/^(a+)+$/.test("a".repeat(60) + "b")`,
	"loops in promises": `for (;;) { new Promise(() => { for (;;) {} }) }`,
	"long built-in":     `Array.prototype.indexOf.call({length: 2 ** 53 - 1}, 1)`,
	"microtasks":        `for (;;) await 0`,
	"interval":          `await new Promise(() => setInterval(() => {}, 1))`,
}

func TestEndlessCodeIsKilledAtItsDeadline(t *testing.T) {
	for name, body := range endless {
		t.Run(name, func(t *testing.T) {
			p, in := newPool(t), tool(body)
			in.Package.Timeout = 100 * time.Millisecond
			_, err := run(t, p, in)
			wantError(t, err, "package demo: packages/demo/package.js: stopped at its deadline of 100 ms")
			wantChildren(t, 0)
			wantContent(t, p, tool(`return "alive"`), "alive")
		})
	}
}

func TestExhaustionIsAnError(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector's own memory counts towards the data limit")
	}
	for name, c := range map[string][2]string{
		"recursion":     {`const f = () => f() + 1; f()`, "stack overflow"},
		"deep JSON":     {`JSON.parse("[".repeat(1e6))`, "stack overflow"},
		"one buffer":    {`new ArrayBuffer(65 << 20)`, "out of memory"},
		"many buffers":  {`const a = []; for (;;) a.push(new Uint8Array(1 << 20))`, "out of memory"},
		"held objects":  {`globalThis.a = null; for (;;) a = {a, b: [1, 2, 3]}`, "out of memory"},
		"iterators":     {`let it = [1].values(); for (let i = 0; i < 3e5; i++) it = it.map(Math.abs); it.next()`, "package demo"},
		"never settles": {`await new Promise(() => {})`, "nothing can settle"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t)
			r, err := run(t, p, tool(c[0]))
			if r.IsError {
				err = errors.New(r.Content)
			}
			t.Log(err)
			wantError(t, err, c[1])
			wantContent(t, p, tool(`return new Uint8Array(48 << 20).length >> 20`), "48")
			wantChildren(t, 1)
		})
	}
}

func TestNothingOutsideIsReachable(t *testing.T) {
	t.Setenv("TARRY_TEST_SECRET", "hidden")
	p := newPool(t)
	wantContent(t, p, tool(`return ["process", "require", "std", "os", "fetch", "WebSocket", "scriptArgs", "print",
		"host", "contract", "dispatch", "request", "call"].filter((name) => (0, eval)("typeof " + name) !== "undefined")`), "[]")
	for _, name := range []string{"std", "os", "node:fs", "./other.js", "../other/package.js", os.Args[0]} {
		wantContent(t, p, tool(fmt.Sprintf(`return import(%q).then(() => "loaded", () => "refused")`, name)), "refused")
	}
	if runtime.GOOS == "linux" {
		dir := "/proc/" + strconv.Itoa(p.idle[0].cmd.Process.Pid)
		if environ, err := os.ReadFile(dir + "/environ"); err != nil || len(environ) > 0 {
			t.Errorf("the child's environment has %d bytes, %v", len(environ), err)
		}
		limits, _ := os.ReadFile(dir + "/limits")
		if _, rest, _ := strings.Cut(string(limits), "Max data size"); strings.Fields(rest)[0] == "unlimited" {
			t.Error("the child's data is not limited")
		}
	}
}

func TestAProcessIsReusedAndItsStateIsNot(t *testing.T) {
	p := newPool(t)
	wantChildren(t, 0)
	in := tool(`const seen = [globalThis.left, [].left, count++];
		globalThis.left = Array.prototype.left = 1; setTimeout(() => { throw 1 }); return seen`)
	in.Package.Source += "\nlet count = 0;"
	for range 3 {
		wantContent(t, p, in, "[null,null,0]")
	}
	if len(p.idle) != 1 || p.idle[0].uses != 3 {
		t.Errorf("want one process that was used three times, have %d processes", len(p.idle))
	}
}

func TestAProcessThatDiedWhileIdleIsReplaced(t *testing.T) {
	p := newPool(t)
	wantContent(t, p, tool(`return 1`), "1")
	p.idle[0].kill()
	_, _ = p.idle[0].cmd.Process.Wait()
	wantContent(t, p, tool(`return 2`), "2")
}

func TestInvocationsNestAndFewStayIdle(t *testing.T) {
	p := newPool(t)
	p.places[0] = make(chan struct{}, 1)
	in := tool(`const r = await ctx.tools.invoke({}); return "." + (r.content ?? r.reason)`, "tools")
	in.Host = func(ctx context.Context, _ string, _ json.RawMessage) (any, error) {
		return p.Tool(ctx, in, "run", nil)
	}
	r, err := run(t, p, in)
	if err != nil || !strings.HasPrefix(r.Content, strings.Repeat(".", maxNested+1)+"package demo") || !strings.Contains(r.Content, "inside others") {
		t.Errorf("got %+v, %v", r, err)
	}
	wantChildren(t, maxIdle)
}

func TestThePoolIsSizedByTheFunctionsMemory(t *testing.T) {
	for memory, want := range map[string]int{"": 32, "128": 1, "512": 4, "1024": 10, "10240": 32} {
		t.Setenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", memory)
		if got := cap(newPool(t).places[0]); got != want {
			t.Errorf("%q MB: %d places, want %d", memory, got, want)
		}
	}
}

func TestConcurrentInvocationsKeepApart(t *testing.T) {
	p := newPool(t)
	p.places[0] = make(chan struct{}, 3)
	var wg sync.WaitGroup
	for i := range 30 {
		wg.Go(func() {
			in := tool(`return ctx.notify({})`, "notify")
			in.Host = func(context.Context, string, json.RawMessage) (any, error) { return i, nil }
			wantContent(t, p, in, strconv.Itoa(i))
		})
	}
	wg.Wait()
}

func TestStoppingWaitsForTheHost(t *testing.T) {
	for _, want := range []error{context.Canceled, errClosed} {
		p := newPool(t)
		ctx, cancel := context.WithCancel(t.Context())
		var returned atomic.Bool
		in := tool(`await ctx.notify({})`, "notify")
		in.Host = func(ctx context.Context, _ string, _ json.RawMessage) (any, error) {
			if errors.Is(want, errClosed) {
				p.Close()
			} else {
				cancel()
			}
			<-ctx.Done()
			returned.Store(true)
			return nil, ctx.Err()
		}
		if _, err := p.Tool(ctx, in, "run", nil); !errors.Is(err, want) || !returned.Load() {
			t.Errorf("got %v, want %v; the host had returned: %t", err, want, returned.Load())
		}
		cancel()
		wantChildren(t, 0)
	}
}

func TestAHostsPanicReachesTheCaller(t *testing.T) {
	p, in := newPool(t), tool(`await ctx.notify({})`, "notify")
	in.Host = func(context.Context, string, json.RawMessage) (any, error) { panic("bug") }
	defer func() {
		if cause := recover(); cause != "bug" {
			t.Errorf("recovered %v", cause)
		}
	}()
	_, _ = run(t, p, in)
}

// A parent's death closes its end of the pipe, as this test does.
func TestABusyChildEndsWithItsParent(t *testing.T) {
	in := tool(`console.log("busy"); for (;;) {}`)
	envelope := envelopeOf(in)
	envelope["tool"], envelope["input"] = "run", nil
	frames, _ := request(in.Package, "tool", envelope)
	proc, err := newPool(t).begin(t.Context(), frames)
	if err != nil {
		t.Fatal(err)
	}
	if f, err := readFrame(proc.out); string(f.body) != "busy" {
		t.Errorf("got %q, %v", f.body, err)
	}
	_ = proc.in.(interface{ Close() error }).Close()
	if err := proc.cmd.Wait(); err != nil {
		t.Error(err)
	}
}
