package e2e_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/aws/awsconfig"
	"github.com/tarry-run/tarry/internal/aws/awstest"
	"github.com/tarry-run/tarry/internal/host/stack"
	"github.com/tarry-run/tarry/internal/server/apikey"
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

// stored is a fixture: a SQLite file, or a table and its bucket.
type stored struct {
	APIKey  string
	SQLite  []byte            `json:",omitempty"`
	Items   []item            `json:",omitempty"`
	Objects map[string][]byte `json:",omitempty"`
}

// item has the attribute types that the store uses.
type item map[string]struct {
	S, N string `json:",omitempty"`
	B    []byte `json:",omitempty"`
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
			}, withEngine(storedPay), func(w *world) { w.restore(w.fixture(release.Name())) })
		})
	}
}

func (w *world) fixture(release string) (s stored) {
	data, err := os.ReadFile(storedPath(release, w.config))
	w.ok(err)
	text, err := gzip.NewReader(bytes.NewReader(data))
	w.ok(err)
	w.ok(json.NewDecoder(text).Decode(&s))
	return s
}

// restore goes around the store, whose layout is part of what must stay readable.
func (w *world) restore(s stored) {
	if !w.config.AWS {
		w.ok(os.WriteFile(filepath.Join(w.config.DataDir, "tarry.db"), s.SQLite, 0o600))
		return
	}
	cloud := awstest.Stack{Config: *w.config.AWSConfig, Name: w.config.Prefix}
	cloud.Store(w)
	for _, it := range s.Items {
		attributes := map[string]types.AttributeValue{}
		for name, v := range it {
			switch {
			case v.B != nil:
				attributes[name] = &types.AttributeValueMemberB{Value: v.B}
			case v.N != "":
				attributes[name] = &types.AttributeValueMemberN{Value: v.N}
			default:
				attributes[name] = &types.AttributeValueMemberS{Value: v.S}
			}
		}
		_, err := dynamodb.NewFromConfig(cloud.Config).PutItem(w.ctx, &dynamodb.PutItemInput{TableName: &cloud.Name, Item: attributes})
		w.ok(err)
	}
	for key, data := range s.Objects {
		_, err := awsconfig.S3(cloud.Config).PutObject(w.ctx, &s3.PutObjectInput{Bucket: &cloud.Name, Key: &key, Body: bytes.NewReader(data)})
		w.ok(err)
	}
}

func TestStoreThisRelease(t *testing.T) {
	if *storeAs == "" {
		t.Skip("writes a fixture when given -store-as")
	}
	cloud := awstest.New(t)
	cloud.Config.HTTPClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}} // a bubble must end with no goroutine
	w := &world{T: t, ctx: t.Context()}
	w.ok(os.MkdirAll("testdata/stored", 0o750))
	w.ok(os.Mkdir("testdata/stored/"+*storeAs, 0o750))
	for _, w.config = range []stack.Config{{DataDir: t.TempDir()}, {AWS: true, Prefix: cloud.Name, AWSConfig: &cloud.Config}} {
		var s stored
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(200 * 365 * 24 * time.Hour) // so that the approval has not expired when it is read
			s.APIKey = (&world{T: t, ctx: t.Context(), config: w.config}).fill()
		})
		w.dump(&s)
		var file bytes.Buffer
		text := gzip.NewWriter(&file)
		w.ok(json.NewEncoder(text).Encode(s))
		w.ok(text.Close())
		w.ok(os.WriteFile(storedPath(*storeAs, w.config), file.Bytes(), 0o600))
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

func (w *world) dump(s *stored) {
	var err error
	if !w.config.AWS {
		s.SQLite, err = os.ReadFile(filepath.Join(w.config.DataDir, "tarry.db"))
		w.ok(err)
		return
	}
	table, err := dynamodb.NewFromConfig(*w.config.AWSConfig).Scan(w.ctx, &dynamodb.ScanInput{TableName: &w.config.Prefix})
	w.ok(err)
	equal(w, "items left for a second page", len(table.LastEvaluatedKey), 0)
	for _, attributes := range table.Items {
		it := item{}
		for name, attribute := range attributes {
			v := it[name]
			switch attribute := attribute.(type) {
			case *types.AttributeValueMemberB:
				v.B = attribute.Value
			case *types.AttributeValueMemberN:
				v.N = attribute.Value
			case *types.AttributeValueMemberS:
				v.S = attribute.Value
			}
			it[name] = v
		}
		s.Items = append(s.Items, it)
	}
	bucket := awsconfig.S3(*w.config.AWSConfig)
	list, err := bucket.ListObjectsV2(w.ctx, &s3.ListObjectsV2Input{Bucket: &w.config.Prefix})
	w.ok(err)
	s.Objects = map[string][]byte{}
	for _, entry := range list.Contents {
		object, err := bucket.GetObject(w.ctx, &s3.GetObjectInput{Bucket: &w.config.Prefix, Key: entry.Key})
		w.ok(err)
		s.Objects[*entry.Key], err = io.ReadAll(object.Body)
		w.ok(err)
		w.ok(object.Body.Close())
	}
}
