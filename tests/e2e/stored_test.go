package e2e_test

import (
	"context"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/aws/awstest"
	"github.com/tarry-run/tarry/internal/host/stack"
	"github.com/tarry-run/tarry/internal/server/apikey"
	"github.com/tarry-run/tarry/tests/stored"
)

// Each folder of testdata/stored holds what one release wrote, byte for byte.
// A released folder is never changed or removed.
var storeAs = flag.String("store-as", "", "write this release's data to a new `folder` of testdata/stored")

const storedAgent = `
subagents: [support]
builtins: [memory, workspace, schedule]
tools: [{name: pay, go: true}]
model:
  provider: scripted
  script:
    - {when: '^down (.*)', steps: [{call: {tool: spawn_agent, input: {agent: support, task: "{{1}}"}}}]}
    - {when: '^pay', steps: [{call: {tool: pay, input: {amount: 17}}}]}
    - {when: '^long', steps: [{say: read}]}
    - when: '^keep'
      steps:
        - call: {tool: memory_write, input: {scope: bot, fact: likes tea}}
        - call: {tool: workspace_write, input: {path: notes.txt, content: order 17}}
        - call: {tool: schedule, input: {action: create, name: weekly, schedule: "@weekly", prompt: report}}
        - say: kept
    - when: '^recall'
      steps:
        - calls: [{tool: memory_read, input: {scope: bot}}, {tool: workspace_read, input: {path: notes.txt}}, {tool: schedule_list}]`

// longInput goes to a blob, and makes the branch take a snapshot.
var longInput = "long " + hexWords(1, 100_000)

var storedPay = engine.WithTool(tool.New("pay", func(_ context.Context, _ tool.Call, in struct {
	Amount int `json:"amount"`
},
) (string, error) {
	return "paid " + encode(in.Amount), nil
}))

type fixture struct {
	APIKey string
	stored.Raw
}

func storedPath(release string, c stack.Config) string {
	return filepath.Join("testdata/stored", release, map[bool]string{false: "sqlite", true: "dynamodb"}[c.AWS]+".json.gz")
}

func TestWhatEveryReleaseStoredOpensAndFinishes(t *testing.T) {
	t.Parallel()
	releases, err := os.ReadDir("testdata/stored")
	if err != nil {
		t.Fatal(err)
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			scenario(t, func(w *world) {
				_, err := apikey.New(w.stack.Store).Check(w.ctx, w.fixture(release.Name()).APIKey)
				w.ok(err)
				turn := w.refresh(engine.Turn{SessionID: "s", ID: "nested"})
				equal(w, "the turn's status", turn.Status, "waiting")
				a := w.pending("s", 1)[0]
				equal(w, "the path", len(a.Path), 3)
				w.decide(a, approve)
				equal(w, "answer", w.answer(turn), "paid 17")
				equal(w, "what the user said", w.said("s", "user"), []string{"keep", longInput, "down down pay"})
				w.contains(w.ask("s", "recall"), "likes tea", "order 17", "weekly")
				again, err := w.api.Send(w.ctx, "s", turnRequest("keep", "keep"))
				w.ok(err)
				equal(w, "a repeated turn's answer", again.Output, "kept")
				w.api = w.api.OnBranch("fork")
				equal(w, "the fork", w.said("s", "user"), []string{"keep"})
			}, withEngine(storedPay), func(w *world) { w.place().Restore(w, w.fixture(release.Name()).Raw) })
		})
	}
}

func (w *world) fixture(release string) fixture {
	return stored.Read[fixture](w, storedPath(release, w.config))
}

func (w *world) place() stored.Place {
	if w.config.AWS {
		return stored.Place{Cloud: awstest.Stack{Config: *w.config.AWSConfig, Name: w.config.Prefix}}
	}
	return stored.Place{Path: filepath.Join(w.config.DataDir, "tarry.db")}
}

func TestStoreThisRelease(t *testing.T) {
	if *storeAs == "" {
		t.Skip("writes a fixture when given -store-as")
	}
	cloud := awstest.New(t)
	cloud.Config.HTTPClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}} // a bubble must end with no goroutine
	w := &world{T: t, ctx: t.Context()}
	for _, w.config = range []stack.Config{{DataDir: t.TempDir()}, {AWS: true, Prefix: cloud.Name, AWSConfig: &cloud.Config}} {
		var s fixture
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(200 * 365 * 24 * time.Hour) // so that the approval has not expired when it is read
			s.APIKey = (&world{T: t, ctx: t.Context(), config: w.config}).fill()
		})
		s.Raw = w.place().Dump(t)
		stored.Write(t, storedPath(*storeAs, w.config), s)
	}
}

// fill stores something of each kind, and leaves a grandchild waiting for an approval.
func (w *world) fill() (apiKey string) {
	var err error
	w.config.Options = []engine.Option{storedPay}
	w.stack, err = stack.Open(w.ctx, w.config)
	w.ok(err)
	e, caller, ref := w.stack.Engine, engine.Caller{Tenant: "default"}, engine.Ref{Session: "s"}
	send := func(id, input string) {
		_, err := e.Send(w.ctx, caller, ref, turnRequest(id, input))
		w.ok(err)
		for {
			wakes, err := w.stack.Queues.Runs.Receive(w.ctx, 1, time.Hour, 0)
			if w.ok(err); len(wakes) == 0 {
				return
			}
			w.ok(w.run(w.ctx, wakes[0]))
		}
	}
	_, err = e.Push(w.ctx, agentName, agent.Files{"agent.yaml": []byte(storedAgent)})
	w.ok(err)
	send("keep", "keep")
	_, err = e.Fork(w.ctx, caller, "s", engine.ForkRequest{Name: "fork"})
	w.ok(err)
	send("long", longInput)
	send("nested", "down down pay")
	apiKey, _, err = apikey.New(w.stack.Store).Create(w.ctx, apikey.Grant{Tenant: "default", Scopes: []apikey.Scope{apikey.Read}})
	w.ok(err)
	w.ok(w.stack.Close())
	return apiKey
}
