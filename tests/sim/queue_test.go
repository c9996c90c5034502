package sim

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

// gatedQueue is a queue as the functions see it.
type gatedQueue struct {
	w    *world
	name string
	real queue.Queue
}

func (w *world) gateQueues() queue.Set {
	q := w.queues
	return queue.Set{
		Turns: gatedQueue{w, "turns", q.Turns}, TurnsDead: gatedQueue{w, "turns-dead", q.TurnsDead},
		Approvals: gatedQueue{w, "approvals", q.Approvals}, ApprovalsDead: gatedQueue{w, "approvals-dead", q.ApprovalsDead},
		Runs: gatedQueue{w, "runs", q.Runs}, RunsDead: gatedQueue{w, "runs-dead", q.RunsDead},
		Notifications: gatedQueue{w, "notifications", q.Notifications},
	}
}

func (q gatedQueue) Send(ctx context.Context, m queue.Message) error {
	return q.w.gate(ctx, &op{kind: writes, name: "send to " + q.name, effect: func() error { return q.w.enqueue(q.real, m) }})
}

func (q gatedQueue) Receive(ctx context.Context, limit int, lease, _ time.Duration) ([]queue.Delivery, error) {
	return fetch(ctx, q.w, writes, "receive from "+q.name, func() ([]queue.Delivery, error) {
		return q.real.Receive(unbounded, limit, lease, 0)
	})
}

func (q gatedQueue) Extend(ctx context.Context, receipt string, lease time.Duration) error {
	return q.w.gate(ctx, &op{kind: writes, name: "lease " + receipt + " for " + lease.String(), effect: func() error {
		q.w.pollAfter(queue.RoundLease(lease), q.real)
		return q.real.Extend(unbounded, receipt, lease)
	}})
}

func (q gatedQueue) Delete(ctx context.Context, receipt string) error {
	return q.w.gate(ctx, &op{kind: writes, name: "acknowledge " + receipt, effect: func() error {
		return q.real.Delete(unbounded, receipt)
	}})
}

// enqueue puts a message in a queue, and perhaps a copy of it much later.
func (w *world) enqueue(q queue.Queue, m queue.Message) error {
	if err := q.Send(unbounded, m); err != nil {
		return err
	}
	if q == w.queues.Notifications {
		w.announce(m)
	}
	w.pollAfter(0, q)
	if w.strikes(sentAgain, 10) {
		w.after(w.upTo(pick(w, time.Second, time.Minute, time.Hour)), func() {
			w.say("sqs", "%.200s%v", m.Body, outcome{fault: sentAgain})
			w.must(w.enqueue(q, m))
		})
	}
	return nil
}

// produce sends a message as a user's backend would.
func (w *world) produce(q queue.Queue, group string, message map[string]any) (body string) {
	data, err := json.Marshal(message)
	w.must(err)
	w.say("producer", "%s", data)
	w.must(w.enqueue(q, queue.Message{Body: string(data), Group: group}))
	return string(data)
}

func (w *world) announce(m queue.Message) {
	var n engine.Notification
	w.must(json.Unmarshal([]byte(m.Body), &n))
	w.say("notified", "%s/%s %s", n.Tenant, n.SessionID, topic(n.Type, n.Turn, n.Approval))
	w.notifications = append(w.notifications, n)
	for _, hear := range w.listeners {
		hear(n)
	}
}

func contents(q queue.Queue) []queue.Delivery { return q.(*inmem.Queue).Messages() }
