package e2e_test

import (
	"net/http"
	"testing"

	"github.com/tarry-run/tarry/engine"
)

func TestASessionKeepsThePriorityThatItWasCreatedWith(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent)
		w.model.play(says("done"))
		w.enqueue(w.stack.Queues.Turns, "b", encode(map[string]string{"session_id": "b", "agent": agentName, "id": "1", "input": "go", "priority": "batch"}))
		equal(w, "the turn", w.notified("turn.completed").Turn.ID, "1")
		equal(w, "a turn that names no priority", w.ask("b", "again"), "done")
		w.ask("i", "go")
		for id, want := range map[string]string{"b": "batch", "i": "interactive"} {
			session, err := w.stack.Engine.Session(w.ctx, engine.Caller{Tenant: "default"}, engine.Ref{Session: id})
			w.ok(err)
			equal(w, "its priority", session.Priority, want)
		}
		for priority, status := range map[string]int{"interactive": http.StatusConflict, "urgent": http.StatusBadRequest} {
			req := turnRequest("2", "go")
			req.Priority = priority
			_, err := w.api.Send(w.ctx, "b", req)
			w.refused(err, status)
			w.contains(err.Error(), "priority")
		}
	})
}

func TestABatchWakeTakesItsOwnQueue(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent)
		req := turnRequest("1", "go")
		req.Priority = "batch"
		_, err := w.api.Send(w.ctx, "b", req)
		w.ok(err)
		w.send("i", "go")
		w.contains(w.receive(w.stack.Queues.BatchRuns).Body, "/inb_")
		w.contains(w.receive(w.stack.Queues.Runs).Body, "/inc_")
	}, byHand)
}
