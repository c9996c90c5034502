package storetest

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarry-run/tarry/internal/queue"
)

// moment is short, and falls between the ticks of any poll.
const moment = 7 * time.Millisecond

// LocalQueues tests what queues in this process promise beyond Queues: they
// wake a receiver at once, always notice a stale receipt, and expire messages on
// time. It calls open inside a synctest bubble.
func LocalQueues(t *testing.T, open func(*testing.T) queue.Set) {
	t.Helper()
	for _, s := range []scenario[queue.Queue]{
		{"a send wakes a receiver", wakeOnSend},
		{"a delete wakes a receiver", wakeOnDelete},
		{"the end of a lease wakes a receiver", wakeOnLeaseEnd},
		{"a wait ends on time", waitEnds},
		{"a stale receipt is refused", staleIsRefused},
		{"a message expires, leased or not", expiry},
	} {
		t.Run(s.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { s.run(t, open(t).Turns) })
		})
	}
	t.Run("a dead letter expires", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { deadLetterExpiry(t, open(t)) })
	})
}

// arrives checks that body is received after exactly d.
func arrives(t *testing.T, q queue.Queue, body string, d time.Duration) queue.Delivery {
	t.Helper()
	start := time.Now()
	delivery := next(t, q, body)
	equal(t, time.Since(start), d)
	return delivery
}

// soon calls f after a moment. The test waits for it to succeed.
func soon(t *testing.T, f func(context.Context) error) {
	done := make(chan error, 1)
	time.AfterFunc(moment, func() { done <- f(context.Background()) })
	t.Cleanup(func() { ok(t, <-done) })
}

func wakeOnSend(t *testing.T, q queue.Queue) {
	soon(t, func(ctx context.Context) error { return q.Send(ctx, queue.Message{Group: "g", Body: "m"}) })
	arrives(t, q, "m", moment)
}

func wakeOnDelete(t *testing.T, q queue.Queue) {
	send(t, q, "g", "first", "second")
	first := next(t, q, "first")
	soon(t, func(ctx context.Context) error { return q.Delete(ctx, first.Receipt) })
	arrives(t, q, "second", moment)
}

func wakeOnLeaseEnd(t *testing.T, q queue.Queue) {
	send(t, q, "g", "m")
	d := next(t, q, "m")
	soon(t, func(ctx context.Context) error { return q.Extend(ctx, d.Receipt, 1500*time.Millisecond) })
	arrives(t, q, "m", moment+2*time.Second)
}

func waitEnds(t *testing.T, q queue.Queue) {
	start := time.Now()
	batch, err := q.Receive(t.Context(), 1, long, time.Second+moment)
	ok(t, err)
	equal(t, batch, nil)

	ctx, cancel := context.WithTimeout(t.Context(), moment)
	defer cancel()
	is(t, errOf(q.Receive(ctx, 1, long, long)), context.DeadlineExceeded)
	equal(t, time.Since(start), time.Second+2*moment)
}

func staleIsRefused(t *testing.T, q queue.Queue) {
	send(t, q, "g", "m")
	old := next(t, q, "m")
	time.Sleep(long)
	is(t, q.Delete(t.Context(), old.Receipt), queue.ErrExpired)
	current := arrives(t, q, "m", 0)
	is(t, q.Extend(t.Context(), old.Receipt, 0), queue.ErrExpired)
	is(t, q.Delete(t.Context(), old.Receipt), queue.ErrExpired)
	ok(t, q.Delete(t.Context(), current.Receipt))
	ok(t, q.Delete(t.Context(), current.Receipt))
}

func expiry(t *testing.T, q queue.Queue) {
	send(t, q, "g", "leased", "waiting")
	time.Sleep(queue.Retention - moment)
	leased := next(t, q, "leased")
	send(t, q, "g", "young")
	time.Sleep(moment)
	is(t, q.Extend(t.Context(), leased.Receipt, long), queue.ErrExpired)
	arrives(t, q, "young", 0)
}

func deadLetterExpiry(t *testing.T, qs queue.Set) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		q, dead queue.Queue
		left    time.Duration
	}{{qs.Turns, qs.TurnsDead, queue.Retention}, {qs.Approvals, qs.ApprovalsDead, queue.Retention - day}} {
		send(t, c.q, "g", "poison")
		time.Sleep(day)
		for spent := false; !spent; time.Sleep(time.Second) {
			batch, err := c.q.Receive(t.Context(), 1, time.Second, 0)
			ok(t, err)
			spent = len(batch) == 0
		}
		time.Sleep(c.left - time.Hour)
		next(t, c.dead, "poison")
		time.Sleep(time.Hour)
		nothingReady(t, c.dead)
	}
}
