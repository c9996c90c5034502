package input

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/server/apikey"
	"github.com/tarry-run/tarry/internal/server/handler"
	"github.com/tarry-run/tarry/internal/server/httpapi"
	"github.com/tarry-run/tarry/internal/store"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

// The engine has no provider but this, and no way to reach the tool's URL.
const clerk = `builtins: [ask_user, tasks]
subagents: [clerk]
model:
  provider: scripted
  script:
    - when: refund
      steps:
        - calls: [{tool: tasks, input: {tasks: [{title: Pay}]}}, {tool: spawn_agent, input: {agent: clerk, task: Hi}}]
        - calls: [{tool: pay, input: {amount: 5}}, {tool: ship}, {tool: ask_user, input: {question: "Now?"}}]
tools:
  - {name: pay, http: {url: "http://127.0.0.1:1"}, input_schema: {properties: {amount: {type: number}}}}
  - {name: ship, http: {url: "http://127.0.0.1:1"}, read_only: true}
`

var caller = engine.Caller{Tenant: "default", Admin: true}

// world is a deployment in memory, on a fake clock. Its session "s" has a finished
// turn, t0, and one, t1, that waits for an approval, an answer and a callback.
type world struct {
	*testing.T
	handler.Handlers
	store *inmem.Store
	api   http.Handler
	token string
	// fill puts the ids of what t1 waits for in place of $APPROVAL, $CALL and $TOKEN.
	fill func(string) string
}

func play(t *testing.T, test func(*world)) {
	t.Helper()
	cryptotest.SetGlobalRandom(t, 1)
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, store: inmem.NewStore(), fill: strings.Clone}
		w.Queues, w.Logger = inmem.NewQueues(), slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
		w.Engine = w.process(w.store)
		w.api = httpapi.New(httpapi.Config{Engine: w.Engine, Keys: apikey.New(w.store), Open: true, Logger: w.Logger})
		w.want("PUT /v1/agents/clerk", clerk, http.StatusOK)
		w.want("POST /v1/sessions/s/turns", `{"id":"t0","agent":"clerk","input":"Hi","context":[{"type":"note","content":"VIP"}]}`, http.StatusAccepted)
		w.want("POST /v1/sessions/s/turns", `{"id":"t1","input":"refund"}`, http.StatusAccepted)
		w.work()
		ids := map[string]string{}
		for _, wait := range w.turn("s", "t1").WaitingOn {
			ids[wait.Kind] = wait.ID
		}
		if len(ids) != 3 {
			t.Fatalf("t1 waits for %v", ids)
		}
		w.fill = strings.NewReplacer("$APPROVAL", ids["approval"], "$CALL", ids["input"], "$TOKEN", w.token).Replace
		test(w)
		time.Sleep(time.Hour) // lets abandoned goroutines end
	})
}

// process returns an engine that has nothing cached.
func (w *world) process(s store.Store) *engine.Engine {
	return engine.New(engine.Config{
		Store: s, Queues: w.Queues, Logger: w.Logger, PublicURL: "http://localhost",
		Remote: func(_ context.Context, _ *agent.Tool, c tool.Call) (tool.Result, error) {
			if c.Name == "ship" {
				w.token = c.Callback[strings.LastIndex(c.Callback, "/")+1:]
				return tool.Result{}, tool.ErrLater
			}
			return tool.Result{Content: "paid " + string(c.Input)}, nil
		},
	})
}

// work serves wakes until there are none.
func (w *world) work() {
	w.Helper()
	for {
		wakes, err := w.Queues.Runs.Receive(w.Context(), 1, time.Hour, 0)
		if w.check(err); len(wakes) == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(w.Context(), 15*time.Minute)
		err = w.Engine.Run(ctx, wakes[0].Body)
		cancel()
		w.check(err)
		w.check(w.Queues.Runs.Delete(w.Context(), wakes[0].Receipt))
	}
}

// do sends a body to "METHOD PATH". It leaves a stream after a second.
func (w *world) do(route, body string, header ...string) *httptest.ResponseRecorder {
	w.Helper()
	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	defer time.AfterFunc(time.Second, cancel).Stop()
	method, path, _ := strings.Cut(w.fill(route), " ")
	r := httptest.NewRequestWithContext(ctx, method, "http://localhost"+path, strings.NewReader(w.fill(body)))
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	answer := httptest.NewRecorder()
	w.api.ServeHTTP(answer, r)
	return answer
}

func (w *world) want(route, body string, status int) string {
	w.Helper()
	answer := w.do(route, body)
	if answer.Code != status {
		w.Fatalf("%s: got %d %.500s, want %d", route, answer.Code, answer.Body, status)
	}
	return answer.Body.String()
}

// refusal returns the cause that an answer gives, or "" for a success. The answer
// must not be the server's failure, and a refusal must be a short problem document.
func (w *world) refusal(answer *httptest.ResponseRecorder) string {
	w.Helper()
	if answer.Code < http.StatusBadRequest {
		return ""
	}
	var p struct {
		Status       int
		Code, Detail string
	}
	if json.Unmarshal(answer.Body.Bytes(), &p) != nil || p.Status != answer.Code || p.Code == "" || p.Detail == "" ||
		len(p.Detail) > 16<<10 || answer.Code >= http.StatusInternalServerError {
		w.Fatalf("got %d and %d bytes: %.500s", answer.Code, answer.Body.Len(), answer.Body)
	}
	return p.Detail
}

// deliver gives one message to the turn or the approval function, which must
// acknowledge it. It returns the reason on its dead letter, if it has one.
func (w *world) deliver(approval bool, body string) string {
	w.Helper()
	function, dead := w.Turn, w.Queues.TurnsDead.(*inmem.Queue)
	if approval {
		function, dead = w.Approval, w.Queues.ApprovalsDead.(*inmem.Queue)
	}
	before := len(dead.Messages())
	message := queue.Message{Body: w.fill(body), Group: "g"}
	response, err := function(w.Context(), handler.SQSEvent(queue.Delivery{ID: "sqs-1", Receives: 1, Message: message}))
	if err != nil || len(response.BatchItemFailures) > 0 {
		w.Fatalf("the message was not acknowledged: %v", err)
	}
	if len(dead.Messages()) == before {
		return ""
	}
	letter := dead.Messages()[before]
	if message.Check(false) == nil && letter.Body != message.Body || letter.Attributes["tarry-reason"] == "" {
		w.Fatalf("the dead letter is %.200q with %q", letter.Body, letter.Attributes)
	}
	return letter.Attributes["tarry-reason"]
}

func (w *world) turn(session, id string) engine.Turn {
	w.Helper()
	turn, err := w.Engine.Turn(w.Context(), caller, engine.Ref{Session: session}, id, 0)
	w.check(err)
	return turn
}

// history returns the sessions and their events, as a process that has only the
// store reads them.
func (w *world) history() string {
	w.Helper()
	cold := w.process(w.store)
	sessions, err := cold.Sessions(w.Context(), caller, engine.Page{})
	w.check(err)
	all := []any{sessions}
	for _, s := range sessions.Data {
		events, err := cold.Events(w.Context(), caller, engine.Ref{Session: s.ID}, engine.Page{Limit: 1000})
		w.check(err)
		all = append(all, events)
	}
	text, err := json.Marshal(all)
	w.check(err)
	return string(text)
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}
