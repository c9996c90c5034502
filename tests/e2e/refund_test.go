package e2e_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/shop"
)

const (
	refundRequest = "Refund order 17"
	lookupInput   = `{"order":"17"}`
	refundInput   = `{"order":"17","amount":42}`
	refundAnswer  = "I have refunded $42 for order 17. Your reference is re_1."
)

// pushShop pushes the agents that the project ships, and stands in for their shop.
func (w *world) pushShop() {
	w.Helper()
	agents, err := shop.Agents("../../agents", strings.TrimPrefix(w.tools.url, "http://"))
	w.ok(err)
	for name, files := range agents {
		_, err := w.api.Push(w.ctx, name, files)
		w.ok(err)
	}
	w.tools.reply("lookup_order", `{"item":"kettle","total":42}`)
	w.tools.reply("refund", `{"order":"17","amount":42,"refund_id":"re_1"}`)
}

func TestRefundOverHTTP(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushShop()
		turn, err := w.api.Wait(w.ctx, "s", w.send("s", refundRequest).ID)
		w.ok(err)
		equal(w, "status", turn.Status, "waiting")
		a := w.pending("s", 1)[0]
		equal(w, "what the turn waits on", turn.WaitingOn[0].ID, a.ID)
		equal(w, "the approval", []string{a.Tool, string(a.Input), a.PermissionType, a.Resource}, []string{"refund", refundInput, "payment", "order/17"})
		equal(w, "its path", a.Path, []string{"support", "billing"})
		w.ran("refund")

		equal(w, "status", w.decide(a, approve).Status, "approved")
		equal(w, "answer", w.answer(turn), refundAnswer)
		equal(w, "who decided, on a repeat", w.decide(a, approve).DecidedBy, "ops")
		_, err = w.api.Decide(w.ctx, a.ID, deny)
		w.refused(err, http.StatusConflict)

		w.ran("lookup_order", lookupInput)
		w.ran("refund", refundInput)
		header := w.tools.calls("refund")[0].header
		equal(w, "headers", []string{header.Get("Idempotency-Key"), header.Get("Tarry-Approval"), header.Get("Tarry-Session")}, []string{a.CallID, a.ID, a.SessionID})
		equal(w, "events", w.events("s", ""), strings.Fields(`session.created turn.queued turn.started
			step.started step.completed call.started call.completed
			step.started step.completed call.started child.started
			approval.requested approval.resolved child.completed call.completed
			step.started step.completed turn.completed`))
	})
}

func TestRefundOverTheQueues(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushShop()
		message := `{"session_id": "s", "id": "msg-1", "agent": "support", "input": "Refund order 17", "metadata": {"ticket": 7}}`
		w.enqueue(w.stack.Queues.Turns, "s", message)
		w.enqueue(w.stack.Queues.Turns, "s", message)
		asked := w.notified("approval.requested")
		equal(w, "the arguments", string(asked.Approval.Input), refundInput)
		w.ran("refund")

		decision := encode(map[string]string{"approval_id": asked.Approval.ID, "decision": "approve", "decided_by": "ops"})
		w.enqueue(w.stack.Queues.Approvals, "", decision)
		w.enqueue(w.stack.Queues.Approvals, "", decision)
		resolved, done := w.notified("approval.resolved"), w.notified("turn.completed")
		equal(w, "the decision", []string{resolved.Approval.Status, resolved.Approval.DecidedBy}, []string{"approved", "ops"})
		equal(w, "the turn", []string{done.Turn.ID, done.Turn.Output}, []string{"msg-1", refundAnswer})
		for _, n := range []engine.Notification{asked, resolved, done} {
			equal(w, n.Type, []string{n.Tenant, n.SessionID, n.Agent}, []string{"default", "s", agentName})
			equal(w, "metadata", n.Metadata, json.RawMessage(`{"ticket":7}`))
		}
		w.ran("refund", refundInput)
		equal(w, "inputs", w.said("s", "user"), []string{refundRequest})
	})
}

func TestBadMessagesAreDeadLetteredAndHoldNothingUp(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(echoAgent)
		bad := []struct{ body, reason string }{
			{`{"session_id": "s", "agent": "support", "inptu": "hello"}`, "inptu"},
			{`{"session_id": "s", "agent": "nobody", "input": "hello"}`, "nobody"},
			{`{"session_id": "s", "agent": `, "JSON"},
		}
		for _, m := range bad {
			w.enqueue(w.stack.Queues.Turns, "s", m.body)
		}
		w.enqueue(w.stack.Queues.Turns, "s", `{"session_id": "s", "agent": "support", "input": "good"}`)
		equal(w, "answer", w.notified("turn.completed").Turn.Output, "re: good")
		for _, m := range bad {
			dead := w.receive(w.stack.Queues.TurnsDead)
			w.ok(w.stack.Queues.TurnsDead.Delete(w.ctx, dead.Receipt))
			equal(w, "the dead letter", dead.Body, m.body)
			w.contains(dead.Attributes["tarry-reason"], m.reason)
		}
		equal(w, "status", w.notified("turn.rejected").Turn.Status, "failed")
	})
}
