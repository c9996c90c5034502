package e2e_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/server/handler"
)

// invokeSweep gives the next message of a queue to the sweep function, as Lambda would.
func (w *world) invokeSweep(q queue.Queue, name string) {
	w.Helper()
	d := w.receive(q)
	event := handler.SQSEvent(d)
	event.Records[0].EventSourceARN = "arn:aws:sqs:us-east-1:123456789012:tarry-" + name
	response, err := w.stack.Invoke(w.ctx, "sweep", []byte(encode(event)))
	w.ok(err)
	w.contains(string(response), `"batchItemFailures":[]`)
	w.ok(q.Delete(w.ctx, d.Receipt))
}

func TestAnAlarmEndsAWaitWithNoSweep(t *testing.T) {
	busyOnce := func(w *world) {
		var asked atomic.Bool
		withEngine(engine.WithProvider("fake", model.ProviderFunc(func(context.Context, model.Request) (model.Reply, error) {
			if !asked.Swap(true) {
				return model.Reply{}, &model.Error{Kind: model.Busy, Message: "429", RetryAfter: 2 * time.Second}
			}
			return model.Reply{Stop: model.Finished, Message: says("done")}, nil
		})))(w)
	}
	scenario(t, func(w *world) {
		w.push(gatedAgent)
		turn := w.send("s", "go")
		w.invokeRun(w.ctx)
		if !w.refresh(turn).Ended() { // a worker that was held up past the wait has gone on by itself
			w.invokeSweep(w.stack.Queues.Alarms, "alarms")
			w.invokeRun(w.ctx)
		}
		equal(w, "the answer", w.refresh(turn).Output, "done")
	}, byHand, busyOnce)
}

func TestAWebhookIsPostedFromItsQueueAndNotByTheWorker(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(webhookAgent)
		w.model.play(says("done"))
		turn := w.send("s", "go")
		w.invokeRun(w.ctx)
		equal(w, "the answer", w.refresh(turn).Output, "done")
		equal(w, "posts by the worker", len(w.tools.calls("events")), 0)
		w.invokeSweep(w.stack.Queues.Webhooks, queue.WebhooksName)
		equal(w, "posts", len(w.tools.calls("events")), 1)
	}, byHand)
}
