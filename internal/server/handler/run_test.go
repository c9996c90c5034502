package handler_test

import (
	"sync"
	"testing"
	"time"

	"github.com/tarry-run/tarry/internal/server/handler"
)

// rivalGets reports whether a second worker is given a wake within wait.
func (r *rig) rivalGets(wait time.Duration) bool {
	r.Helper()
	batch, err := r.runs.Receive(r.Context(), 1, time.Minute, wait)
	check(r, err)
	return len(batch) > 0
}

// work starts a worker on a turn whose tool outlasts many leases. Renewals fail
// when lose, which is given their number from 1, says so.
func (r *rig) work(lose func(renewal int) bool) (wait func()) {
	r.payTime = 10 * handler.DefaultLease
	r.send(r.turns, "a", message("a", "1"))
	r.succeed(r.turns, r.Turn)
	renewals := 0
	r.runs.onExtend = func() error {
		if renewals++; lose(renewals) {
			return errDown
		}
		return nil
	}
	wake, err := r.runs.Receive(r.Context(), 1, 15*time.Minute, 0)
	check(r, err)
	var worker sync.WaitGroup
	worker.Go(func() {
		response, err := r.Handlers.Run(r.Context(), handler.SQSEvent(wake...))
		if err != nil || len(response.BatchItemFailures) > 0 {
			r.Errorf("the worker answered %v, %v", response, err)
		}
	})
	return func() {
		worker.Wait()
		same(r, "status", r.status("a", "1"), "completed")
		same(r, "payments", r.payments, 1)
	}
}

func TestTheLeaseIsRenewedThroughALongTool(t *testing.T) {
	withRig(t, func(r *rig) {
		wait := r.work(func(renewal int) bool { return renewal%2 == 0 })
		same(r, "a rival got the wake", r.rivalGets(r.payTime), false)
		wait()
		r.runs.onExtend = func() error { r.Error("a renewal outlived its handler"); return nil }
		time.Sleep(handler.DefaultLease)
	})
}

func TestASilentWorkerLosesItsWakeInOneLeaseAndKeepsItsResult(t *testing.T) {
	withRig(t, func(r *rig) {
		wait := r.work(func(renewal int) bool { return renewal > 1 })
		same(r, "a rival got the wake", r.rivalGets(handler.DefaultLease), true)
		wait()
	})
}
