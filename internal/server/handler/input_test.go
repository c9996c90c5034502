package handler_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/queue"
)

const withoutID = `{"session_id": "a", "agent": "teller", "input": "pay"}`

func sns(id, body string) string {
	return fmt.Sprintf(`{"Type": "Notification", "TopicArn": "arn:topic", "MessageId": %q, "Message": %q}`, id, body)
}

func eventBridge(id, detail string) string {
	return fmt.Sprintf(`{"id": %q, "detail-type": "Asked", "source": "shop", "detail": %s}`, id, detail)
}

func TestAMessageSentTwiceIsOneTurn(t *testing.T) {
	for name, c := range map[string]struct{ first, second, id string }{
		"bare":               {message("a", "own"), "\ufeff" + message("a", "own") + "\r\n", "own"},
		"SNS":                {sns("s1", withoutID), sns("s1", withoutID), "s1"},
		"EventBridge":        {eventBridge("e1", withoutID), eventBridge("e1", withoutID), "e1"},
		"EventBridge in SNS": {sns("s1", eventBridge("e1", withoutID)), sns("s2", eventBridge("e1", withoutID)), "e1"},
		"its own id in SNS":  {sns("s1", message("a", "own")), sns("s2", message("a", "own")), "own"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.send(r.turns, "a", c.first, c.second)
				r.succeed(r.turns, r.Turn)
				same(r, "turns", r.turnIDs("a"), []string{c.id})
				same(r, "dead letters", r.turnsDead.Messages(), nil)
			})
		})
	}
}

func TestAMessageWithoutAnIDTakesTheQueues(t *testing.T) {
	withRig(t, func(r *rig) {
		r.send(r.turns, "a", withoutID, withoutID)
		sent := r.turns.Messages()
		r.succeed(r.turns, r.Turn)
		same(r, "turns", r.turnIDs("a"), []string{sent[0].ID, sent[1].ID})
	})
}

// deadLetter requires q to hold just body, with a reason that mentions cause.
func (r *rig) deadLetter(q *faulty, body, cause string) queue.Delivery {
	r.Helper()
	dead := q.Messages()
	if len(dead) != 1 {
		r.Fatalf("got %d dead letters, want one", len(dead))
	}
	if d := dead[0]; d.Body != body || d.Attributes["tarry-code"] == "" || !strings.Contains(d.Attributes["tarry-reason"], cause) {
		r.Errorf("got %.200q with %q, want the whole body, a code, and a reason with %q", d.Body, d.Attributes, cause)
	}
	return dead[0]
}

func TestABadTurnIsDeadLetteredAndHoldsNobodyUp(t *testing.T) {
	for name, c := range map[string]struct{ body, cause string }{
		"not JSON":         {`refund, please`, "JSON"},
		"misspelt field":   {`{"session_id": "a", "agent": "teller", "inptu": "pay"}`, "inptu"},
		"wrong type":       {`{"session_id": 17, "agent": "teller", "input": "pay"}`, "session_id"},
		"no session":       {`{"agent": "teller", "input": "pay"}`, "session_id"},
		"no input":         {`{"session_id": "a", "agent": "teller"}`, "input"},
		"bad tenant":       {`{"session_id": "a", "agent": "teller", "input": "pay", "tenant": "x/y"}`, "tenant"},
		"unknown agent":    {`{"session_id": "z", "agent": "nobody", "input": "pay"}`, "nobody"},
		"no agent":         {`{"session_id": "z", "input": "pay"}`, "agent"},
		"bad in envelope":  {sns("s1", `{"inptu": 1}`), "inptu"},
		"SNS confirmation": {`{"Type": "SubscriptionConfirmation", "TopicArn": "arn:topic"}`, "SubscriptionConfirmation"},
		"nine envelopes":   {strings.Repeat(`{"detail-type": "", "detail": `, 9) + withoutID + strings.Repeat("}", 9), "envelopes"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.send(r.turns, "a", c.body, message("a", "next"))
				r.succeed(r.turns, r.Turn)
				r.deadLetter(r.turnsDead, c.body, c.cause)
				same(r, "turns", r.turnIDs("a"), []string{"next"})

				notices := r.notifications.Messages()
				if len(notices) != 1 {
					r.Fatalf("got %d notifications, want one", len(notices))
				}
				n := parse[engine.Notification](r, []byte(notices[0].Body))
				if n.Type != "turn.rejected" || n.Turn == nil || n.Turn.Error == nil || !strings.Contains(n.Turn.Error.Message, c.cause) {
					r.Errorf("the producer was told %s", notices[0].Body)
				}
			})
		})
	}
}

func TestABodyThatLeavesNoRoomForTheReasonGoesWhole(t *testing.T) {
	withRig(t, func(r *rig) {
		body := strings.Repeat("x", queue.MaxBody)
		r.send(r.turns, "a", body)
		r.succeed(r.turns, r.Turn)
		if dead := r.turnsDead.Messages(); len(dead) != 1 || dead[0].Body != body {
			r.Errorf("got %d dead letters, want one with the whole body", len(dead))
		}
	})
}

func TestABadTurnStaysUntilItIsDeadLettered(t *testing.T) {
	withRig(t, func(r *rig) {
		r.send(r.turns, "a", "nonsense")
		r.turnsDead.onSend = func(queue.Message) error { return errDown }
		same(r, "failed messages", r.invoke(r.turns, r.Turn), []int{0})
	})
}

func TestADeadLetterThatIsSentBackKeepsItsID(t *testing.T) {
	withRig(t, func(r *rig) {
		const early = `{"session_id": "a", "input": "pay"}` // before its session exists
		check(r, r.turns.Send(r.Context(), queue.Message{Body: early, Group: "a", Attributes: map[string]string{"trace": "t1"}}))
		id := r.turns.Messages()[0].ID
		r.send(r.turns, "a", message("a", "opener"))
		r.succeed(r.turns, r.Turn)

		letter := r.deadLetter(r.turnsDead, early, "session")
		same(r, "the sender's attribute", letter.Attributes["trace"], "t1")
		check(r, r.turns.Send(r.Context(), letter.Message))
		check(r, r.turns.Send(r.Context(), letter.Message))
		r.succeed(r.turns, r.Turn)
		same(r, "turns", r.turnIDs("a"), []string{"opener", id})
	})
}

func TestTheFirstDecisionWinsAndTheLoserIsDeadLettered(t *testing.T) {
	withRig(t, func(r *rig) {
		r.send(r.turns, "a", `{"session_id": "a", "id": "1", "agent": "teller", "input": "large"}`)
		r.succeed(r.turns, r.Turn)
		r.succeed(r.runs, r.Handlers.Run)
		pending, err := r.Engine.Approvals(r.Context(), caller, engine.ApprovalFilter{Status: "pending"}, engine.Page{})
		if err != nil || len(pending.Data) != 1 || r.payments != 0 {
			r.Fatalf("got %v, %v and %d payments, want one approval and none", pending, err, r.payments)
		}
		decision := func(verdict string) string {
			return fmt.Sprintf(`{"approval_id": %q, "decision": %q, "decided_by": "ops"}`, pending.Data[0].ID, verdict)
		}

		r.send(r.approvals, "", sns("s1", decision("approve")), decision("deny"), decision("approve"))
		r.succeed(r.approvals, r.Approval)
		r.succeed(r.runs, r.Handlers.Run)
		r.deadLetter(r.approvalsDead, decision("deny"), "approved")
		same(r, "status", r.status("a", "1"), "completed")
		same(r, "payments", r.payments, 1)
	})
}

func TestABadDecisionIsDeadLettered(t *testing.T) {
	for body, cause := range map[string]string{
		`{"decision": "approve"}`:                            "approval_id",
		`{"approval_id": "apr_none", "decision": "approve"}`: "apr_none",
		`{"approval_id": "apr_none", "verdict": "approve"}`:  "verdict",
	} {
		withRig(t, func(r *rig) {
			r.send(r.approvals, "", body)
			r.succeed(r.approvals, r.Approval)
			r.deadLetter(r.approvalsDead, body, cause)
		})
	}
}
