package enginetest

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/tarry-run/tarry/engine"
)

// Session is the main branch of a conversation with one agent.
type Session struct {
	e     *Engine
	ref   engine.Ref
	turns int
}

// NewSession starts a conversation with fields.Agent, which must have been
// pushed. Sessions have the ids session-1, session-2 and so on.
func (e *Engine) NewSession(fields engine.SessionFields) *Session {
	e.t.Helper()
	e.sessions++
	id := fmt.Sprint("session-", e.sessions)
	_, err := e.engine.CreateSession(e.ctx, caller, engine.SessionRequest{ID: id, SessionFields: fields})
	e.check("create a session", err)
	return &Session{e: e, ref: engine.Ref{Session: id}}
}

// Send sends text as a turn, and returns the turn once it has ended or waits. It
// is still queued if an earlier turn waits.
func (s *Session) Send(text string) engine.Turn {
	s.e.t.Helper()
	input, _ := json.Marshal(text) // a string always encodes
	return s.SendRequest(engine.TurnRequest{Input: input})
}

// SendRequest is Send for a turn with more than text, such as an image or
// context. The id of the session's nth turn defaults to turn-n.
func (s *Session) SendRequest(req engine.TurnRequest) engine.Turn {
	s.e.t.Helper()
	s.turns++
	req.ID = cmp.Or(req.ID, fmt.Sprint("turn-", s.turns))
	_, err := s.e.engine.Send(s.e.ctx, caller, s.ref, req)
	s.e.check("send a turn", err)
	return s.settled(req.ID)
}

// Decide answers an approval of the session or of one of its descendants. It
// returns the session's turn that was waiting, once that has ended or waits again.
func (s *Session) Decide(approvalID string, decision engine.Decision) engine.Turn {
	e := s.e
	e.t.Helper()
	approval, err := e.engine.Approval(e.ctx, caller, approvalID)
	e.check("decide", err)
	session, err := e.engine.Session(e.ctx, caller, s.ref)
	e.check("decide", err)
	if approval.RootSessionID != session.ID || approval.Status != "pending" || session.Turn == nil {
		e.t.Fatal(fmt.Sprintf("enginetest: decide: %s does not wait for this approval, which is %s in %s", session.ID, approval.Status, approval.RootSessionID))
	}
	_, err = e.engine.Decide(e.ctx, caller, approvalID, decision)
	e.check("decide", err)
	return s.settled(session.Turn.ID)
}

func (s *Session) settled(turnID string) engine.Turn {
	s.e.t.Helper()
	s.e.settle()
	turn, err := s.e.engine.Turn(s.e.ctx, caller, s.ref, turnID, 0)
	s.e.check("read the turn", err)
	return turn
}

// Turns returns the turns in the order that they were sent, scheduled ones too.
func (s *Session) Turns() []engine.Turn {
	s.e.t.Helper()
	return all(s.e, func(p engine.Page) (engine.List[engine.Turn], error) {
		return s.e.engine.Turns(s.e.ctx, caller, s.ref, p)
	})
}

// Approvals returns those of the session and its descendants, oldest first,
// whether pending or not.
func (s *Session) Approvals() []engine.Approval {
	s.e.t.Helper()
	return all(s.e, func(p engine.Page) (engine.List[engine.Approval], error) {
		return s.e.engine.Approvals(s.e.ctx, caller, engine.ApprovalFilter{Session: s.ref.Session}, p)
	})
}

// Messages returns the whole conversation.
func (s *Session) Messages() []engine.Message {
	s.e.t.Helper()
	return all(s.e, func(p engine.Page) (engine.List[engine.Message], error) {
		return s.e.engine.Messages(s.e.ctx, caller, s.ref, p)
	})
}

// Events returns all that has happened, oldest first.
func (s *Session) Events() []engine.Event {
	s.e.t.Helper()
	return all(s.e, func(p engine.Page) (engine.List[engine.Event], error) {
		return s.e.engine.Events(s.e.ctx, caller, s.ref, p)
	})
}

// all reads every page of a list.
func all[T any](e *Engine, read func(engine.Page) (engine.List[T], error)) (items []T) {
	e.t.Helper()
	for page := (engine.Page{}); ; {
		list, err := read(page)
		e.check("read the session", err)
		items = append(items, list.Data...)
		if list.Next == nil {
			return items
		}
		page.After = *list.Next
	}
}
