package stored

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/js/pack"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/server/handler"
	"github.com/tarry-run/tarry/internal/store"
)

var admin = engine.Caller{Tenant: "default", Admin: true}

// world is a deployment on a fake clock, with the tools, the model and the
// package that the stored agents name. Old fixtures go on calling them, so add
// to what they do, and change none of it.
type world struct {
	*testing.T
	store  store.Store
	queues queue.Set
	engine *engine.Engine

	// outage makes the model busy, and webhooks fail.
	outage bool
	// midway runs inside a payment that has been made, and inside a streamed reply.
	midway func()

	mu sync.Mutex
	outside
}

// outside is what the deployment has done to the world around it.
type outside struct {
	// Paid has an order for each time that it was paid.
	Paid []string
	// Charged has the idempotency key of each call to charge.
	Charged []string
	// Callbacks has the URL that each session's export was told to answer at.
	Callbacks map[string]string
	// Posted has what webhooks were told.
	Posted []string
}

func newWorld(t *testing.T, s store.Store, queues queue.Set) *world {
	w := &world{T: t, store: s, queues: queues, midway: func() {}}
	w.Callbacks = map[string]string{}
	w.start()
	return w
}

// start replaces the engine with one that has nothing cached.
func (w *world) start() {
	opts := []engine.Option{engine.WithProvider("moody", model.ProviderFunc(w.reply))}
	for _, name := range []string{"pay", "wire", "charge"} {
		opts = append(opts, engine.WithTool(tool.Tool{Name: name, Run: w.call}))
	}
	w.engine = engine.New(engine.Config{
		Store: w.store, Queues: w.queues, Packages: meddler{}, PublicURL: "https://tarry.test",
		Logger: slog.New(slog.DiscardHandler), ListTools: listTools, Webhook: w.post,
		Remote: func(ctx context.Context, _ *agent.Tool, c tool.Call) (tool.Result, error) { return w.call(ctx, c) },
	}, opts...)
}

func (w *world) call(ctx context.Context, c tool.Call) (tool.Result, error) {
	var in struct{ Order string }
	if err := errors.Join(ctx.Err(), json.Unmarshal(c.Input, &in)); err != nil {
		return tool.Result{}, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch c.Name {
	case "export":
		w.Callbacks[c.Session] = c.Callback
		return tool.Result{}, tool.ErrLater
	case "charge":
		w.Charged = append(w.Charged, c.ID)
	case "pay", "wire":
		w.Paid = append(w.Paid, in.Order)
	}
	w.midway()
	return tool.Result{Content: c.Name + " did " + in.Order}, ctx.Err()
}

// reply plays a model that misbehaves as the user's last message says.
func (w *world) reply(ctx context.Context, req model.Request) (model.Reply, error) {
	var order string
	var step, size int
	for _, m := range req.Messages {
		size += len(m.Text())
		if m.Role == model.Assistant {
			step++
		} else if m.Role == model.User && !strings.HasPrefix(m.Text(), "<tarry-") {
			order, step = m.Text(), 0
		}
	}
	reply := model.Reply{Stop: model.Finished, Usage: model.Usage{OutputTokens: 10}}
	switch {
	case req.Summary:
	case order == "busy" && w.outage:
		return reply, &model.Error{Kind: model.Busy, Message: "overloaded", RetryAfter: 10 * time.Minute}
	case order == "reject":
		return reply, &model.Error{Kind: model.Rejected, Message: "refused"}
	case order == "overflow" && size > 20_000:
		return reply, &model.Error{Kind: model.Overflow, Message: "too long"}
	case order == "stream":
		for _, text := range []string{"Once upon", noise()} {
			req.Stream(model.Part{Type: model.Text, Text: text})
			time.Sleep(time.Second)
		}
		w.midway()
	case order == "starve" && step == 0:
		reply.Message.Calls = []model.Call{{ID: "1", Name: "spawn_agent", Input: `{"agent":"shop","task":"ask","wait":false}`}}
		return reply, nil
	case order == "starve" && step == 1: // leaves less than the child's share
		reply.Message.Calls, reply.Usage.OutputTokens = []model.Call{{ID: "2", Name: "tasks", Input: `{"tasks":[]}`}}, 950_000
		return reply, nil
	}
	reply.Message.Parts = model.TextParts("fine")
	return reply, ctx.Err()
}

// noise returns a text that is too large for a row even when it is gzipped.
func noise() string {
	random, text := rand.New(rand.NewPCG(1, 1)), make([]byte, 48_000)
	for i := range text {
		text[i] = byte('?' + random.IntN(64))
	}
	return string(text)
}

func listTools(_ context.Context, server agent.MCPServer) ([]agent.MCPTool, error) {
	if server.Name != "docs" {
		return nil, errors.New("the server is down")
	}
	return []agent.MCPTool{{Name: "search", Description: "Search", InputSchema: []byte(`{"type":"object"}`)}}, nil
}

func (w *world) post(_ context.Context, _ agent.HTTP, _ string, body []byte) error {
	if w.outage {
		return errors.New("the receiver is down")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Posted = append(w.Posted, gist(w, body))
	return nil
}

// gist says what a notification is about.
func gist(t testing.TB, body []byte) string {
	var n engine.Notification
	if err := json.Unmarshal(body, &n); err != nil {
		t.Error(err)
	}
	about := n.Title
	if n.Turn != nil {
		about = n.Turn.ID
	} else if n.Approval != nil {
		about = string(n.Approval.Input)
	}
	return fmt.Sprint(n.SessionID, " ", n.Type, " ", about)
}

// meddler plays a package, since the isolate cannot run on a fake clock.
type meddler struct{}

func (meddler) Health(context.Context, pack.Package) (pack.Health, error) {
	job := pack.Tool{Name: "job", Description: "Wire, then think", InputSchema: []byte(`{"type":"object"}`), Idempotent: true}
	return pack.Health{Tools: []pack.Tool{job}, Hooks: pack.Events()}, nil
}

func (meddler) Tool(ctx context.Context, in pack.Invocation, _ string, input json.RawMessage) (pack.Result, error) {
	_, err := in.Host(ctx, "tools.invoke", fmt.Appendf(nil, `{"callId":"1","name":"wire","input":%s}`, input))
	if err == nil {
		_, err = in.Host(ctx, "model.invoke", []byte(`{"system":"","messages":[{"role":"user","content":"think"}]}`))
	}
	return pack.Result{Content: "job done"}, err
}

func (meddler) Hook(_ context.Context, _ pack.Invocation, event string, payload any) (json.RawMessage, error) {
	var shown struct {
		Decision        json.RawMessage
		Tools, Messages []json.RawMessage
	}
	data, err := json.Marshal(payload)
	if err = errors.Join(err, json.Unmarshal(data, &shown)); err != nil {
		return nil, err
	}
	switch event {
	case pack.PreStep:
		return []byte(strings.ReplaceAll(string(shown.Decision), "jbo", "job")), nil
	case pack.AssemblePrompt:
		return []byte(`{"text":"Sell more.","sections":[{"id":"hours","text":"Open till six."}]}`), nil
	case pack.ToolExposure:
		return json.Marshal(slices.DeleteFunc(shown.Tools, func(t json.RawMessage) bool { return strings.Contains(string(t), `"name":"pick"`) }))
	case pack.MessageWindow:
		return json.Marshal(slices.Insert(shown.Messages, 0, []byte(`{"role":"user","content":"Welcome."}`)))
	case pack.StepContinuation:
		return nil, errors.New("it always throws")
	}
	return nil, nil
}

// serve hands the messages of the queues to their handlers until none is left,
// or until ctx ends as a process would.
func (w *world) serve(ctx context.Context) {
	w.Helper()
	h := handler.Handlers{Engine: w.engine, Queues: w.queues, Logger: slog.New(slog.NewTextHandler(w.Output(), &slog.HandlerOptions{Level: slog.LevelError}))}
	for more := true; more; {
		more = w.handle(ctx, w.queues.Runs, h.Run) || w.handle(ctx, w.queues.Turns, h.Turn) || w.handle(ctx, w.queues.Approvals, h.Approval) ||
			w.handle(ctx, w.queues.Webhooks, h.Webhook)
	}
}

// handle serves one message, and reports whether it did.
func (w *world) handle(ctx context.Context, q queue.Queue, handle func(context.Context, events.SQSEvent) (events.SQSEventResponse, error)) bool {
	w.Helper()
	batch, err := q.Receive(w.Context(), 1, time.Hour, 0)
	if ok(w, err); len(batch) == 0 {
		return false
	}
	response, err := handle(ctx, handler.SQSEvent(batch...))
	if ctx.Err() != nil {
		return false
	}
	if err != nil || len(response.BatchItemFailures) > 0 {
		w.Fatalf("the message %s failed (%v)", batch[0].Body, err)
	}
	ok(w, q.Delete(w.Context(), batch[0].Receipt))
	return true
}

// named returns a deployment's queues by name.
func named(s queue.Set) map[string]queue.Queue {
	return map[string]queue.Queue{
		"turns.fifo": s.Turns, "turns-dead.fifo": s.TurnsDead, "approvals": s.Approvals, "approvals-dead": s.ApprovalsDead,
		"runs.fifo": s.Runs, "runs-dead.fifo": s.RunsDead, "notifications": s.Notifications,
	}
}

// must fails the test if a call returned an error: must(f())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		ok(t, err)
		return value
	}
}
