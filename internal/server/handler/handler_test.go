package handler_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/server/handler"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

// The agent calls its one tool, which needs an approval for a large amount.
const definition = `
model:
  provider: scripted
  script:
    - when: large
      steps: [{call: {tool: pay, input: {amount: 500}}}, {say: done}]
    - steps: [{call: {tool: pay, input: {amount: 5}}}, {say: done}]
tools:
  - {name: pay, go: true, timeout: 10m, input_schema: {type: object, properties: {amount: {type: number}}}}
policy:
  allow: [pay]
  ask: [{match: pay, when: {properties: {amount: {minimum: 100}}}}]
`

var caller = engine.Caller{Tenant: "default"}

// faulty is a queue whose calls first pass a hook, which may fail them.
type faulty struct {
	*inmem.Queue
	onSend   func(queue.Message) error
	onExtend func() error
}

func (q *faulty) Send(ctx context.Context, m queue.Message) error {
	if q.onSend != nil {
		if err := q.onSend(m); err != nil {
			return err
		}
	}
	return q.Queue.Send(ctx, m)
}

func (q *faulty) Extend(ctx context.Context, receipt string, lease time.Duration) error {
	if q.onExtend != nil {
		if err := q.onExtend(); err != nil {
			return err
		}
	}
	return q.Queue.Extend(ctx, receipt, lease)
}

// rig is the real handlers and engine, in memory and on a fake clock.
type rig struct {
	*testing.T
	handler.Handlers
	turns, turnsDead, approvals, approvalsDead, runs, notifications *faulty

	payTime  time.Duration
	payments int
}

func withRig(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		r.Queues, r.Logger = inmem.NewQueues(), slog.New(slog.NewTextHandler(t.Output(), nil))
		wrap := func(q *queue.Queue) *faulty {
			f := &faulty{Queue: (*q).(*inmem.Queue)}
			*q = f
			return f
		}
		r.turns, r.turnsDead = wrap(&r.Queues.Turns), wrap(&r.Queues.TurnsDead)
		r.approvals, r.approvalsDead = wrap(&r.Queues.Approvals), wrap(&r.Queues.ApprovalsDead)
		r.runs, r.notifications = wrap(&r.Queues.Runs), wrap(&r.Queues.Notifications)
		pay := tool.New("pay", func(context.Context, tool.Call, struct{ Amount float64 }) (string, error) {
			r.payments++
			time.Sleep(r.payTime)
			return "paid", nil
		})
		r.Engine = engine.New(engine.Config{Store: inmem.NewStore(), Queues: r.Queues, Logger: r.Logger}, engine.WithTool(pay))
		_, err := r.Engine.Push(t.Context(), "teller", agent.Files{"agent.yaml": []byte(definition)})
		check(t, err)
		test(r)
	})
}

func (r *rig) send(q queue.Queue, group string, bodies ...string) {
	r.Helper()
	for _, body := range bodies {
		check(r, q.Send(r.Context(), queue.Message{Body: body, Group: group}))
	}
}

type function = func(context.Context, events.SQSEvent) (events.SQSEventResponse, error)

// invoke does what Lambda does with one batch, and returns the places in it of
// the messages that failed.
func (r *rig) invoke(q queue.Queue, f function) (failed []int) {
	r.Helper()
	batch, err := q.Receive(r.Context(), queue.MaxBatch, 15*time.Minute, 0)
	check(r, err)
	response, err := f(r.Context(), handler.SQSEvent(batch...))
	check(r, err)
	for _, d := range handler.Acknowledged(batch, response) {
		check(r, q.Delete(r.Context(), d.Receipt))
	}
	for _, failure := range response.BatchItemFailures {
		for i, d := range batch {
			if d.ID == failure.ItemIdentifier {
				failed = append(failed, i)
			}
		}
	}
	return failed
}

// succeed invokes f, which must acknowledge the whole batch.
func (r *rig) succeed(q queue.Queue, f function) {
	r.Helper()
	same(r, "failed messages", r.invoke(q, f), nil)
}

// turnIDs lists a session's turns, and is empty if there is no such session.
func (r *rig) turnIDs(session string) (ids []string) {
	list, _ := r.Engine.Turns(r.Context(), caller, engine.Ref{Session: session}, engine.Page{})
	for _, turn := range list.Data {
		ids = append(ids, turn.ID)
	}
	return ids
}

func (r *rig) status(session, id string) string {
	r.Helper()
	turn, err := r.Engine.Turn(r.Context(), caller, engine.Ref{Session: session}, id, 0)
	check(r, err)
	return turn.Status
}

func message(session, id string) string {
	return fmt.Sprintf(`{"session_id": %q, "id": %q, "agent": "teller", "input": "pay"}`, session, id)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func parse[T any](t testing.TB, data []byte) (v T) {
	t.Helper()
	check(t, json.Unmarshal(data, &v))
	return v
}
