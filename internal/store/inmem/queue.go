package inmem

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tarry-run/tarry/internal/queue"
)

// Queue is a queue.Queue. It delivers the oldest messages that it may.
type Queue struct {
	spec queue.Spec
	dead *Queue

	mu       sync.Mutex // taken before dead.mu
	messages []*message // oldest first
	sent     int
	changed  chan struct{} // if not nil, closed at the next change
}

type message struct {
	queue.Delivery
	sentAt, leaseEnd time.Time
}

func (m *message) clone() queue.Delivery {
	d := m.Delivery
	d.Attributes = maps.Clone(d.Attributes)
	return d
}

// NewQueues returns a deployment's queues, all empty. Each is a *Queue.
func NewQueues() queue.Set {
	byName := map[string]*Queue{}
	set, _ := queue.Open(func(spec queue.Spec) (queue.Queue, error) { // fails only if this does
		byName[spec.Name] = &Queue{spec: spec, dead: byName[spec.Dead]}
		return byName[spec.Name], nil
	})
	return set
}

// Messages returns what the queue holds, leased or not, oldest first.
func (q *Queue) Messages() []queue.Delivery {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.expire()
	var all []queue.Delivery
	for _, m := range q.messages {
		all = append(all, m.clone())
	}
	return all
}

// Send implements queue.Queue.
func (q *Queue) Send(ctx context.Context, m queue.Message) error {
	if err := cmp.Or(m.Check(q.spec.FIFO), ctx.Err()); err != nil {
		return err
	}
	if !q.spec.FIFO {
		m.Group = ""
	}
	m.Attributes = maps.Clone(m.Attributes)
	q.add("", m, time.Now())
	return nil
}

// add appends m under id, or under a new id if that is empty.
func (q *Queue) add(id string, m queue.Message, sentAt time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.expire()
	q.sent++
	id = cmp.Or(id, fmt.Sprintf("%s-%d", q.spec.Name, q.sent))
	hiddenUntil := sentAt.Add(queue.RoundLease(m.Delay)) // a delay is a lease that nobody holds
	m.Delay = 0
	q.messages = append(q.messages, &message{Delivery: queue.Delivery{Message: m, ID: id}, sentAt: sentAt, leaseEnd: hiddenUntil})
	q.announce()
}

// expire drops the messages that have outlived queue.Retention.
func (q *Queue) expire() {
	oldest := time.Now().Add(-queue.Retention)
	q.messages = slices.DeleteFunc(q.messages, func(m *message) bool { return !m.sentAt.After(oldest) })
}

func (q *Queue) announce() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

// Receive implements queue.Queue.
func (q *Queue) Receive(ctx context.Context, limit int, lease, wait time.Duration) ([]queue.Delivery, error) {
	if err := queue.CheckReceive(limit, lease); err != nil {
		return nil, err
	}
	deadline := time.Now().Add(wait)
	for ctx.Err() == nil {
		batch, retry, changed := q.take(limit, lease, deadline)
		if len(batch) > 0 || !time.Now().Before(deadline) {
			return batch, nil
		}
		// Whichever case wins, the loop goes on from the state alone.
		select {
		case <-changed:
		case <-time.After(time.Until(retry)):
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// take leases what it can. If that is nothing, there is no use in trying again
// before changed is closed or retry has come, which is by deadline at the latest.
func (q *Queue) take(limit int, lease time.Duration, deadline time.Time) (batch []queue.Delivery, retry time.Time, changed <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.expire()
	now, retry := time.Now(), deadline
	busy := map[string]bool{}
	for _, m := range q.messages {
		if m.leaseEnd.After(now) {
			busy[m.Group] = q.spec.FIFO
			if m.leaseEnd.Before(retry) {
				retry = m.leaseEnd
			}
		}
	}
	kept := q.messages[:0]
	for _, m := range q.messages {
		switch {
		case len(batch) == limit || busy[m.Group] || m.leaseEnd.After(now):
		case q.dead != nil && m.Receives >= q.spec.MaxReceives:
			if q.spec.FIFO {
				m.sentAt = now
			}
			q.dead.add(m.ID, m.Message, m.sentAt)
			continue
		default:
			m.Receives++
			m.Receipt = fmt.Sprintf("%s/%s/%d", m.ID, q.spec.Name, m.Receives)
			m.leaseEnd = now.Add(queue.RoundLease(lease))
			batch = append(batch, m.clone())
		}
		kept = append(kept, m)
	}
	q.messages = kept
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	return batch, retry, q.changed
}

// Extend implements queue.Queue.
func (q *Queue) Extend(ctx context.Context, receipt string, lease time.Duration) error {
	return q.settle(ctx, receipt, queue.ErrExpired, func(i int) {
		q.messages[i].leaseEnd = time.Now().Add(queue.RoundLease(lease))
	})
}

// Delete implements queue.Queue.
func (q *Queue) Delete(ctx context.Context, receipt string) error {
	return q.settle(ctx, receipt, nil, func(i int) {
		q.messages = slices.Delete(q.messages, i, i+1)
	})
}

// settle calls change with the index of the message that receipt holds. It
// returns ifGone if the message has left the queue.
func (q *Queue) settle(ctx context.Context, receipt string, ifGone error, change func(int)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.expire()
	id, _, _ := strings.Cut(receipt, "/")
	i := slices.IndexFunc(q.messages, func(m *message) bool { return m.ID == id })
	if i < 0 {
		return ifGone
	}
	if m := q.messages[i]; m.Receipt != receipt || !m.leaseEnd.After(time.Now()) {
		return queue.ErrExpired
	}
	change(i)
	q.announce()
	return nil
}
