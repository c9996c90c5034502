package e2e_test

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/queue"
)

// agentName is the agent that push replaces and that send talks to.
const agentName = "support"

// push makes yaml the agent, with $TOOLS standing for the tool server's URL,
// and returns the generation.
func (w *world) push(yaml string) string {
	w.Helper()
	g, err := w.api.Push(w.ctx, agentName, agent.Files{"agent.yaml": []byte(strings.ReplaceAll(yaml, "$TOOLS", w.tools.url))})
	w.ok(err)
	return g.ID
}

func turnRequest(id, input string) engine.TurnRequest {
	return engine.TurnRequest{ID: id, Input: json.RawMessage(encode(input)), SessionFields: engine.SessionFields{Agent: agentName}}
}

// send returns as soon as the turn is accepted.
func (w *world) send(session, input string) engine.Turn {
	w.Helper()
	turn, err := w.api.Send(w.ctx, session, turnRequest("", input))
	w.ok(err)
	return turn
}

// await returns turn once it has the status, and fails if it ends otherwise.
func (w *world) await(turn engine.Turn, status string) engine.Turn {
	w.Helper()
	w.eventually("turn "+turn.ID+" to be "+status, func() bool {
		turn = w.refresh(turn)
		return turn.Status == status || turn.Ended()
	})
	if turn.Status != status {
		w.Fatalf("want a %s turn, got %s", status, encode(turn))
	}
	return turn
}

func (w *world) refresh(turn engine.Turn) engine.Turn {
	w.Helper()
	turn, err := w.api.Turn(w.ctx, turn.SessionID, turn.ID)
	w.ok(err)
	return turn
}

// answer returns the output of a turn that must complete.
func (w *world) answer(turn engine.Turn) string {
	w.Helper()
	return w.await(turn, "completed").Output
}

// ask sends an input and returns its answer.
func (w *world) ask(session, input string) string {
	w.Helper()
	return w.answer(w.send(session, input))
}

// pending returns a session's open approvals once there are exactly n.
func (w *world) pending(session string, n int) (approvals []engine.Approval) {
	w.Helper()
	w.eventually("the pending approvals of "+session, func() bool {
		approvals = w.approvals(session, "pending")
		return len(approvals) == n
	})
	return approvals
}

// approvals lists those of a status, or all for "".
func (w *world) approvals(session, status string) []engine.Approval {
	w.Helper()
	approvals, err := w.api.Approvals(w.ctx, engine.ApprovalFilter{Session: session, Status: status})
	w.ok(err)
	return approvals
}

var (
	approve = engine.Decision{Decision: "approve", DecidedBy: "ops"}
	deny    = engine.Decision{Decision: "deny", DecidedBy: "ops", Reason: "it was already refunded"}
)

func (w *world) decide(a engine.Approval, d engine.Decision) engine.Approval {
	w.Helper()
	a, err := w.api.Decide(w.ctx, a.ID, d)
	w.ok(err)
	return a
}

func (w *world) cancel(turn engine.Turn) {
	w.Helper()
	_, err := w.api.Cancel(w.ctx, turn.SessionID, turn.ID)
	w.ok(err)
}

// said returns the text of a session's messages of one role. It first checks
// that every call is followed by its result, in order, as providers require.
func (w *world) said(session, role string) (texts []string) {
	w.Helper()
	messages, err := w.api.Messages(w.ctx, session)
	w.ok(err)
	var open []engine.ToolCall
	for _, m := range messages {
		switch {
		case len(open) == 0 && m.Role != "tool":
			open = m.ToolCalls
		case len(open) > 0 && m.CallID == open[0].ID:
			open = open[1:]
		default:
			w.Fatalf("message %d is out of place in %s", m.Seq, encode(messages))
		}
		if m.Role == role {
			texts = append(texts, m.Content)
		}
	}
	equal(w, "calls with no result", len(open), 0)
	return texts
}

// events returns the types of a session's events that start with prefix.
func (w *world) events(session, prefix string) (types []string) {
	w.Helper()
	events, err := w.api.Events(w.ctx, session, 0)
	w.ok(err)
	for _, e := range events {
		if strings.HasPrefix(e.Type, prefix) {
			types = append(types, e.Type)
		}
	}
	return types
}

func (w *world) enqueue(q queue.Queue, group, body string) {
	w.Helper()
	w.ok(q.Send(w.ctx, queue.Message{Group: group, Body: body}))
}

// receive leases the next message of q.
func (w *world) receive(q queue.Queue) queue.Delivery {
	w.Helper()
	var batch []queue.Delivery
	w.eventually("a message", func() bool {
		var err error
		batch, err = q.Receive(w.ctx, 1, patience, time.Second)
		w.ok(err)
		return len(batch) > 0
	})
	return batch[0]
}

// notified returns a notification of a type that it has not returned before.
func (w *world) notified(kind string) engine.Notification {
	w.Helper()
	for {
		if i := slices.IndexFunc(w.heard, func(n engine.Notification) bool { return n.Type == kind }); i >= 0 {
			n := w.heard[i]
			w.heard[i].Type = "" // its id stays, to tell a repeat
			return n
		}
		d := w.receive(w.stack.Queues.Notifications)
		w.ok(w.stack.Queues.Notifications.Delete(w.ctx, d.Receipt))
		n := decode[engine.Notification](w, d.Body)
		if !slices.ContainsFunc(w.heard, func(h engine.Notification) bool { return h.ID == n.ID }) {
			w.heard = append(w.heard, n)
		}
	}
}
