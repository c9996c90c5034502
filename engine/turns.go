package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/store"
)

// Turn returns a turn. It waits up to wait for the turn to end, or to wait on
// someone outside.
func (sm *sessionManager) Turn(ctx context.Context, c Caller, ref Ref, id string, wait time.Duration) (Turn, error) {
	b, err := sm.branch(ctx, c, ref)
	if err = cmp.Or(err, CheckID("turn_id", id)); err != nil {
		return Turn{}, err
	}
	s, err := sm.load(ctx, b)
	if err != nil {
		return Turn{}, err
	}
	until := time.Now().Add(wait)
	if deadline, ok := ctx.Deadline(); ok && deadline.Add(-time.Second).Before(until) {
		until = deadline.Add(-time.Second)
	}
	for try := 0; ; try++ {
		turn, err := sm.find(ctx, s, id)
		if err != nil || settled(turn) || !time.Now().Before(until) {
			return turn, err
		}
		if s, err = sm.follow(ctx, s, min(time.Until(until), ident.Backoff(try, 50*time.Millisecond, time.Second/2))); err != nil {
			return Turn{}, err
		}
	}
}

// load returns a branch's state for a reader.
func (sm *sessionManager) load(ctx context.Context, b branch) (*journal.State, error) {
	s, err := sm.journals.Load(ctx, b.name)
	if err != nil {
		return nil, err
	}
	if s.Seq == 0 {
		return &journal.State{Name: b.name, Session: b.session}, nil
	}
	if err := sm.courier.nudge(ctx, s); err != nil {
		sm.log.WarnContext(ctx, "could not wake a neglected branch", "error", err)
	}
	return s, nil
}

// follow returns a later state of s's journal, or s if there is none within pause.
func (sm *sessionManager) follow(ctx context.Context, s *journal.State, pause time.Duration) (*journal.State, error) {
	changed, stop := sm.journals.Watch(s)
	defer stop()
	select {
	case <-changed:
	case <-time.After(pause):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if newer := sm.journals.Newer(s); newer != nil {
		return newer, nil
	}
	return sm.journals.CatchUp(ctx, s)
}

// settled reports whether nothing more will happen without someone outside.
func settled(t Turn) bool {
	return t.Ended() || t.Status == "waiting" && slices.ContainsFunc(t.WaitingOn, func(w Wait) bool { return w.Tool != "" })
}

// find returns a turn as of s. One that ended earlier is found from its claim.
func (sm *sessionManager) find(ctx context.Context, s *journal.State, id string) (Turn, error) {
	if turn, ok := liveTurn(s, id); ok {
		return turn, nil
	}
	// A fork's inherited turns were claimed on its source.
	for n, limit := s.Name, store.End; limit > 0; {
		from, version, err := get[uint64](ctx, sm.db, claimKey(n, turnInput(id)))
		if err != nil {
			return Turn{}, err
		}
		if version != store.Absent && from < limit {
			if outcome, err := sm.outcome(ctx, s.Name, from, id); err != nil {
				return Turn{}, err
			} else if outcome != nil {
				return endedTurn(s, outcome), nil
			}
		}
		origin, err := sm.journals.Origin(ctx, n)
		if err != nil {
			return Turn{}, err
		}
		n, limit = origin.Source, min(limit, origin.At)
	}
	return Turn{}, errNoTurn(s.Session.ID, id)
}

// outcome looks for a turn's end after an event.
func (sm *sessionManager) outcome(ctx context.Context, n journal.Name, after uint64, id string) (*journal.Outcome, error) {
	for r, err := range sm.journals.Scan(ctx, n, after) {
		if err != nil {
			return nil, err
		}
		if ended, ok := r.Event.(*journal.TurnEnded); ok && ended.Turn == id {
			return &ended.Outcome, nil
		}
	}
	return nil, nil
}

// Turns lists a branch's turns in the order that they were sent.
func (sm *sessionManager) Turns(ctx context.Context, c Caller, ref Ref, p Page) (List[Turn], error) {
	page, pageErr := newPager[Turn](p)
	after, cursorErr := seqAfter(p)
	b, err := sm.branch(ctx, c, ref)
	if err = cmp.Or(pageErr, cursorErr, err); err != nil {
		return List[Turn]{}, err
	}
	s, err := sm.load(ctx, b)
	if err != nil {
		return List[Turn]{}, err
	}
	// A turn is listed once it and all before it are known.
	var sent []*journal.TurnQueued
	known := map[string]Turn{}
	for r, err := range sm.journals.Scan(ctx, b.name, after) {
		if err != nil || r.Seq > s.Seq {
			return page.List, err
		}
		switch event := r.Event.(type) {
		case *journal.TurnQueued:
			sent = append(sent, &journal.TurnQueued{Turn: event.Turn, Seq: r.Seq})
			delete(known, event.Turn) // a fork may use an inherited id again
			if turn, ok := liveTurn(s, event.Turn); ok {
				known[event.Turn] = turn
			}
		case *journal.TurnEnded:
			known[event.Turn] = endedTurn(s, &event.Outcome)
		}
		for ; len(sent) > 0 && known[sent[0].Turn].ID != ""; sent = sent[1:] {
			if !page.add(known[sent[0].Turn], formatSeq(sent[0].Seq)) {
				return page.List, nil
			}
		}
	}
	return page.List, nil
}

// liveTurn returns a turn that is queued, running or the last to have ended.
func liveTurn(s *journal.State, id string) (Turn, bool) {
	turn := Turn{ID: id, SessionID: s.Session.ID, Branch: s.Name.Branch, Status: "queued", WaitingOn: []Wait{}}
	t := s.Turn
	switch {
	case s.Queued(id) != nil:
		return turn, true
	case s.Running(id):
	case s.Last != nil && s.Last.Turn == id:
		return endedTurn(s, s.Last), true
	default:
		return turn, false
	}
	turn.Status, turn.Generation, turn.Usage = "running", t.Generation, t.Usage
	if id != t.ID {
		turn.JoinedTurnID, turn.Usage = t.ID, model.Usage{}
	}
	listed := true
	for _, l := range s.Questions {
		// Until its effect is done, a question cannot be found or answered.
		listed = l.At <= s.EffectsDone
		if listed {
			turn.WaitingOn = append(turn.WaitingOn, waitFor(l.Question))
		}
	}
	for _, a := range t.Assignments {
		if a.Ending == nil {
			turn.WaitingOn = append(turn.WaitingOn, Wait{Kind: "child", ID: a.Child.ID, SessionID: a.Child.ID, Since: a.Since})
		}
	}
	if r := t.Request; r.Deferred != nil && t.Stopping == nil {
		turn.WaitingOn = append(turn.WaitingOn, Wait{Kind: "model", ID: formatSeq(r.DeferredSeq), SessionID: s.Session.ID, Since: r.Since, ExpiresAt: new(r.Deferred.Until)})
	}
	if listed && t.Stopping == nil && !kernel.Runnable(s) {
		turn.Status = "waiting"
	}
	return turn, true
}

func waitFor(q *journal.Question) Wait {
	w := Wait{Kind: string(q.Kind), ID: q.ID, SessionID: q.Session, Since: q.CreatedAt, ExpiresAt: new(q.ExpiresAt), Path: q.Path, Tool: q.Tool}
	if q.Kind != journal.KindApproval {
		w.Input = json.RawMessage(q.Input)
	}
	return w
}

func endedTurn(s *journal.State, o *journal.Outcome) Turn {
	turn := Turn{
		ID: o.Turn, SessionID: s.Session.ID, Branch: s.Name.Branch, Generation: o.Generation,
		Status: string(o.Status), WaitingOn: []Wait{}, Output: o.Output, Usage: o.Usage, JoinedTurnID: o.Joined,
	}
	if o.OutputJSON != "" {
		turn.OutputJSON = json.RawMessage(o.OutputJSON)
	}
	if o.Code != "" {
		turn.Error = &TurnError{Code: o.Code, Message: o.Message}
	}
	return turn
}

func errNoTurn(session, id string) error {
	return refuse(NotFound, "turn_not_found", "session %q has no turn %q", session, id)
}
