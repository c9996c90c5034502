package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
)

const jobAgent = `
model:
  provider: scripted
  max_concurrency: 100
  script:
    - steps: [{call: {tool: job}}, {say: done}]
tools:
  - {name: job, http: {url: $TOOLS/job}, idempotent: true, timeout: 10m}
policy: {default: allow}`

// held returns a turn's wait at a gate, once it has one.
func (w *world) held(turn engine.Turn) engine.Wait {
	w.Helper()
	wait := w.await(turn, "waiting").WaitingOn[0]
	equal(w, "the kind of wait", wait.Kind, "capacity")
	return wait
}

func (w *world) limitTenant(n int) {
	w.Helper()
	_, err := w.api.SetTenant(w.ctx, "default", engine.TenantSettings{MaxRunning: n})
	w.ok(err)
}

// The backlog's turns end only as the test lets them, so no figure depends on the machine.
func TestNobodyWaitsBehindAnothersBacklog(t *testing.T) {
	scenarioAlone(t, func(w *world) {
		const workers = 64 // the local stack's
		w.push(strings.Replace(jobAgent, "  max_concurrency: 100\n", "", 1))
		permits, over := make(chan struct{}, 10*workers), make(chan struct{})
		defer close(over)
		w.tools.handle("job", func(http.ResponseWriter, *http.Request) {
			select {
			case <-permits:
			case <-over:
			}
		})
		backlog := w.scale(5*workers, 2*workers+16)
		for i := range backlog {
			_, err := w.stack.Engine.Send(w.ctx, engine.Caller{Tenant: "bulk"}, engine.Ref{Session: fmt.Sprint("s", i)}, turnRequest("t", "go"))
			w.ok(err)
		}
		w.awaitCalls("job", workers) // a tenant alone gets every worker

		w.push("model: {provider: scripted, script: [{say: Hello}]}")
		turn := w.send("s", "hi")
		time.Sleep(time.Second) // the queue keeps its own time, and every wake in it has now waited
		for range 4 {
			permits <- struct{}{}
		}
		equal(w, "the other tenant's answer", w.answer(turn), "Hello")
	})
}

func TestATurnAtAGateIsShownCancelledAndLetThrough(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(jobAgent)
		w.limitTenant(1)
		release := w.tools.hold("job")
		first := w.send("first", "go")
		w.awaitCalls("job", 1)
		cancelled, last := w.send("cancelled", "go"), w.send("last", "go")
		equal(w, "the gate", w.held(cancelled).ID, "tenant:default")
		w.held(last)
		w.cancel(cancelled)
		w.await(cancelled, "cancelled")

		w.limitTenant(0)
		w.awaitCalls("job", 2) // while the first still has its place
		release()
		w.answer(first)
		w.answer(last)
		equal(w, "the wait is an event", slices.Contains(w.events("last", "turn."), "turn.held"), true)
	})
}

func TestSIGKILLAtAGateLosesNoPlace(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(jobAgent)
		w.limitTenant(1)
		release := w.tools.hold("job")
		holder := w.send("holder", "go")
		w.awaitCalls("job", 1)
		var line []engine.Turn
		for i := range 3 {
			line = append(line, w.send(fmt.Sprint("s", i), "go"))
			w.held(line[i])
		}
		since := w.held(line[2]).Since
		w.stop()
		release()
		w.start()

		for _, turn := range append(line, holder) {
			equal(w, "the answer", w.answer(turn), "done")
		}
		var started []time.Time
		for _, turn := range line {
			events, err := w.api.Events(w.ctx, turn.SessionID, 0)
			w.ok(err)
			started = append(started, events[slices.IndexFunc(events, func(e engine.Event) bool { return e.Type == "turn.started" })].Time)
		}
		equal(w, "the line kept its order", slices.IsSortedFunc(started, time.Time.Compare) && started[0].After(since), true)
	}, asProcess, withLease(shortLease))
}
