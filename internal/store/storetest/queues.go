package storetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarry-run/tarry/internal/queue"
)

// long outlasts any test, as a lease and as a wait for a message that is on its way.
const long = 2 * time.Minute

// Queues tests a set of queues. Each call of open must return an empty one.
func Queues(t *testing.T, open func(*testing.T) queue.Set) {
	t.Helper()
	runAll(t, open, []scenario[queue.Set]{
		{"a message arrives as it was sent", roundTrip},
		{"equal messages are not deduplicated", noDeduplication},
		{"a lease holds up its group alone", groups},
		{"a standard queue has no groups", noGroups},
		{"a message has one holder", oneHolder},
		{"a message returns when its lease ends", redelivery},
		{"a stale receipt touches no other message", staleReceipts},
		{"a spent message is dead-lettered", deadLetters},
		{"a delayed message comes later, and holds up no other", delays},
		{"limits are enforced", queueLimits},
	})
}

func send(t *testing.T, q queue.Queue, group string, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		ok(t, q.Send(t.Context(), queue.Message{Group: group, Body: body}))
	}
}

// next leases one message, which must have this body.
func next(t *testing.T, q queue.Queue, body string) queue.Delivery {
	t.Helper()
	batch, err := q.Receive(t.Context(), 1, long, long)
	ok(t, err)
	equal(t, len(batch), 1)
	equal(t, batch[0].Body, body)
	return batch[0]
}

func nothingReady(t *testing.T, q queue.Queue) {
	t.Helper()
	batch, err := q.Receive(t.Context(), queue.MaxBatch, long, 0)
	ok(t, err)
	equal(t, batch, nil)
}

func roundTrip(t *testing.T, qs queue.Set) {
	m := queue.Message{Body: "<é> & \"🙂\"\r\n\t", Group: "t/s#1", Attributes: map[string]string{"trace.id": "<1>", "B": " "}}
	ok(t, qs.Turns.Send(t.Context(), m))
	nothingReady(t, qs.Runs)
	d := next(t, qs.Turns, m.Body)
	equal(t, d.Message, m)
	equal(t, d.Receives, 1)
}

func noDeduplication(t *testing.T, qs queue.Set) {
	send(t, qs.Turns, "g", "wake", "wake")
	for range 3 {
		ok(t, qs.Turns.Delete(t.Context(), next(t, qs.Turns, "wake").Receipt))
		send(t, qs.Turns, "g", "wake")
	}
}

func groups(t *testing.T, qs queue.Set) {
	q := qs.Turns
	send(t, q, "a", "a1", "a2", "a3", "a4")
	a1 := next(t, q, "a1")
	send(t, q, "b", "b1")
	next(t, q, "b1")
	nothingReady(t, q)

	ok(t, q.Extend(t.Context(), a1.Receipt, 0))
	ok(t, q.Delete(t.Context(), next(t, q, "a1").Receipt))
	batch, err := q.Receive(t.Context(), 2, long, long)
	ok(t, err)
	equal(t, len(batch), 2)
	for i, d := range batch {
		equal(t, d.Body, fmt.Sprint("a", 2+i))
		nothingReady(t, q)
		ok(t, q.Delete(t.Context(), d.Receipt))
	}
	next(t, q, "a4")
}

func noGroups(t *testing.T, qs queue.Set) {
	send(t, qs.Approvals, "not a group", "same", "same")
	first, second := next(t, qs.Approvals, "same"), next(t, qs.Approvals, "same")
	equal(t, first.Group, "")
	equal(t, first.ID == second.ID, false)
	nothingReady(t, qs.Approvals)
}

func oneHolder(t *testing.T, qs queue.Set) {
	for _, q := range []queue.Queue{qs.Turns, qs.Approvals} {
		want, got := make([]string, racers), make([]string, racers)
		ok(t, errors.Join(race(func(i int) error {
			want[i] = fmt.Sprintf("%02d", i)
			if err := q.Send(t.Context(), queue.Message{Group: want[i], Body: want[i]}); err != nil {
				return err
			}
			batch, err := q.Receive(t.Context(), 1, long, long)
			for _, d := range batch {
				got[i] += d.Body
			}
			return err
		})...))
		slices.Sort(got)
		equal(t, got, want)
	}
}

func redelivery(t *testing.T, qs queue.Set) {
	q := qs.Turns
	send(t, q, "g", "first", "second")
	batch, err := q.Receive(t.Context(), 1, time.Millisecond, long)
	ok(t, err)
	equal(t, len(batch), 1)
	again := next(t, q, "first")
	equal(t, again.ID, batch[0].ID)
	equal(t, again.Receives, 2)

	ok(t, q.Extend(t.Context(), again.Receipt, 2*long))
	nothingReady(t, q)
}

func staleReceipts(t *testing.T, qs queue.Set) {
	late := func(err error) {
		t.Helper()
		if err != nil {
			is(t, err, queue.ErrExpired)
		}
	}
	for _, q := range []queue.Queue{qs.Turns, qs.Approvals} {
		send(t, q, "g", "first")
		old := next(t, q, "first")
		ok(t, q.Extend(t.Context(), old.Receipt, 0))
		current := next(t, q, "first")
		ok(t, q.Delete(t.Context(), current.Receipt))

		send(t, q, "g", "second")
		second := next(t, q, "second")
		for _, receipt := range []string{old.Receipt, current.Receipt} {
			late(q.Extend(t.Context(), receipt, 0))
			late(q.Delete(t.Context(), receipt))
		}
		nothingReady(t, q)
		ok(t, q.Extend(t.Context(), second.Receipt, 0))
		next(t, q, "second")
	}
}

func deadLetters(t *testing.T, qs queue.Set) {
	maxReceives := map[string]int{}
	ok(t, errOf(queue.Open(func(spec queue.Spec) (queue.Queue, error) {
		maxReceives[spec.Name] = spec.MaxReceives
		return qs.Turns, nil
	})))
	for name, pair := range map[string][2]queue.Queue{
		"turns.fifo": {qs.Turns, qs.TurnsDead},
		"runs.fifo":  {qs.Runs, qs.RunsDead},
		"approvals":  {qs.Approvals, qs.ApprovalsDead},
	} {
		q, dead := pair[0], pair[1]
		ok(t, q.Send(t.Context(), queue.Message{Group: "g", Body: "poison", Attributes: map[string]string{"k": "v"}}))
		var last queue.Delivery
		for i := range maxReceives[name] {
			last = next(t, q, "poison")
			equal(t, last.Receives, i+1)
			ok(t, q.Extend(t.Context(), last.Receipt, 0))
		}
		nothingReady(t, q)
		equal(t, next(t, dead, "poison").Message, last.Message)

		send(t, q, "g", "healthy")
		next(t, q, "healthy")
	}
}

func delays(t *testing.T, qs queue.Set) {
	q := qs.Alarms
	for _, delay := range []time.Duration{-time.Second, queue.MaxDelay + 1} {
		is(t, q.Send(t.Context(), queue.Message{Body: "b", Delay: delay}), queue.ErrInvalid)
	}
	ok(t, q.Send(t.Context(), queue.Message{Body: "last", Delay: queue.MaxDelay}))
	send(t, q, "", "first")
	next(t, q, "first")
	sent := time.Now().Truncate(time.Millisecond)
	ok(t, q.Send(t.Context(), queue.Message{Body: "second", Delay: time.Millisecond}))
	d := next(t, q, "second")
	equal(t, time.Since(sent) >= time.Second, true)
	equal(t, d.Receives, 1)
	equal(t, d.Delay, 0)
	nothingReady(t, q)
}

func queueLimits(t *testing.T, qs queue.Set) {
	q, largest := qs.Turns, strings.Repeat("x", queue.MaxBody)
	crowd := map[string]string{}
	for i := range queue.MaxAttributes + 1 {
		crowd[fmt.Sprint("a", i)] = "v"
	}
	for _, m := range []queue.Message{
		{Group: "g"},
		{Group: "g", Body: largest + "x"},
		{Group: "g", Body: largest, Attributes: map[string]string{"k": "v"}},
		{Group: "g", Body: "\x00"},
		{Group: "g", Body: "\xff"},
		{Group: "g", Body: "\uFFFF"},
		{Body: "b"},
		{Body: "b", Group: "g", Delay: time.Second},
		{Body: "b", Group: "a b"},
		{Body: "b", Group: "é"},
		{Body: "b", Group: largest[:queue.MaxGroup+1]},
		{Body: "b", Group: "g", Attributes: crowd},
		{Body: "b", Group: "g", Attributes: map[string]string{"k": ""}},
		{Body: "b", Group: "g", Attributes: map[string]string{"a b": "v"}},
		{Body: "b", Group: "g", Attributes: map[string]string{"AWS.k": "v"}},
	} {
		is(t, q.Send(t.Context(), m), queue.ErrInvalid)
	}
	nothingReady(t, q)

	send(t, q, largest[:queue.MaxGroup], largest)
	for _, err := range []error{
		errOf(q.Receive(t.Context(), 0, long, 0)),
		errOf(q.Receive(t.Context(), queue.MaxBatch+1, long, 0)),
		errOf(q.Receive(t.Context(), 1, 0, 0)),
	} {
		equal(t, err != nil, true)
	}
	next(t, q, largest)
}
