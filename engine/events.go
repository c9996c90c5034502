package engine

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/model"
)

// Events lists what happened on a branch. After may be any event's Seq. The
// journal's own bookkeeping is left out, so the numbers have gaps.
func (sm *sessionManager) Events(ctx context.Context, c Caller, ref Ref, p Page) (List[Event], error) {
	page, pageErr := newPager[Event](p)
	after, cursorErr := seqAfter(p)
	b, err := sm.branch(ctx, c, ref)
	if err = cmp.Or(pageErr, cursorErr, err); err != nil {
		return List[Event]{}, err
	}
	reader := newReader(sm.journals, b.session, b.name)
	for r, err := range sm.journals.Scan(ctx, b.name, after) {
		if err != nil {
			return List[Event]{}, err
		}
		event, err := reader.event(ctx, r)
		if err != nil {
			return List[Event]{}, err
		}
		if event.Type != "" && !page.add(event, formatSeq(r.Seq)) {
			break
		}
	}
	return page.List, nil
}

// reader turns the events of one scan into views.
type reader struct {
	journals *journal.Journals
	session  journal.Session
	name     journal.Name
	// seen holds the events that a later one will point back at.
	seen map[uint64]journal.Event
	// head is a recent state of the branch, once one has been needed.
	head *journal.State
}

// newReader returns a reader of one of a session's branches.
func newReader(journals *journal.Journals, s journal.Session, n journal.Name) *reader {
	return &reader{journals: journals, session: s, name: n, seen: map[uint64]journal.Event{}}
}

func (r *reader) note(recorded journal.Recorded) journal.Event {
	switch recorded.Event.(type) {
	case *journal.TurnQueued, *journal.QuestionOpened, *journal.QuestionRegistered:
		r.seen[recorded.Seq] = recorded.Event
	}
	return recorded.Event
}

// earlier returns the event that another points back at.
func earlier[E journal.Event](ctx context.Context, r *reader, seq uint64) (E, error) {
	if event, ok := r.seen[seq].(E); ok {
		delete(r.seen, seq)
		return event, nil
	}
	return journal.At[E](ctx, r.journals, r.name, seq)
}

// event returns an event's view, which has no Type if it is bookkeeping.
func (r *reader) event(ctx context.Context, recorded journal.Recorded) (v Event, err error) {
	v = Event{Seq: recorded.Seq, Time: recorded.Commit.Time}
	if v.Message, err = r.message(ctx, recorded); err != nil {
		return v, err
	}
	question := func(q *journal.Question) {
		v.Type = questionEvent(q)
		if q.Session == r.session.ID {
			v.TurnID = q.Turn
		}
		if q.Kind == journal.KindApproval {
			v.Approval = new(approvalView(questionRow{Question: q}))
			v.Approval.RootSessionID = r.session.Root(journal.Main).Session
			return
		}
		v.Request = new(waitFor(q))
		if q.Answer != nil {
			v.Reason = string(q.Status())
		}
	}
	switch event := recorded.Event.(type) {
	case *journal.SessionCreated:
		v.Type = "session.created"
	case *journal.TurnQueued:
		v.Type, v.TurnID = "turn.queued", event.Turn
		v.Text, err = r.waitingText(ctx, recorded.Seq, event.Turn)
	case *journal.TurnStarted:
		v.Type, v.TurnID = "turn.started", event.Turn
	case *journal.Steered:
		v.Type, v.TurnID = "turn.steered", event.Turn
	case *journal.Warned:
		v.Type, v.TurnID, v.Reason = "warning", event.Turn, event.Message
	case *journal.HookFailed:
		v.Type, v.TurnID, v.Package, v.Hook, v.Reason = "hook.failed", event.Turn, event.Package, event.Hook, event.Message
	case *journal.NestedStarted:
		v.Type, v.TurnID, v.Call = "nested_call.started", event.Turn, &ToolCall{ID: event.Call, Name: event.Name, Input: json.RawMessage(event.Input)}
	case *journal.NestedFinished:
		v.Type, v.TurnID, v.Call = "nested_call.completed", event.Turn, &ToolCall{ID: event.Call}
		v.Message = &Message{Seq: v.Seq, TurnID: event.Turn, Role: "tool", Content: event.Content, CallID: event.Call, IsError: event.IsError}
	case *journal.UsageCharged:
		v.Type, v.TurnID, v.Package, v.Usage = "model.invoked", event.Turn, event.Package, &event.Usage
	case *journal.Forked:
		v.Type, v.Branch = "branch.forked", event.From
	case *journal.Merged:
		v.Type, v.Branch = "branch.merged", event.Into
	case *journal.MergeReceived:
		v.Type, v.Branch = "branch.absorbed", event.From
	case *journal.CallScreened:
		if event.Warning != "" {
			v.Type, v.TurnID, v.Reason, v.Call = "call.warned", event.Turn, event.Warning, &ToolCall{ID: event.Call}
		}
	case *journal.TurnStopping:
		if event.Status == journal.Cancelled {
			v.Type, v.TurnID = "turn.cancel_requested", event.Turn
		}
	case *journal.TurnEnded:
		v.Type, v.TurnID = "turn."+string(event.Status), event.Turn
		v.State = event.State
		v.Turn = new(endedTurn(&journal.State{Name: r.name, Session: r.session}, &event.Outcome))
	case *journal.StepStarted:
		v.Type, v.TurnID, v.Step, v.Attempt = "step.started", event.Turn, event.Step, event.Attempt
		v.State, v.Mode = &event.State, event.Mode
		if event.Cut.Count > 0 {
			v.Type = "compaction.started"
		} else if event.Ledger != nil {
			v.Reason = string(event.Ledger.Reset)
		}
	case *journal.Compacted:
		v.Type, v.TurnID, v.Reason, v.Usage = "compaction.completed", event.Turn, string(event.Reason), &event.Usage
	case *journal.RolledBack:
		v.Type, v.TurnID = "window.rolled_back", event.Turn
	case *journal.NoticeAdded:
		v.Type, v.TurnID, v.Reason = "notice", event.Turn, event.Text
	case *journal.StepDeferred:
		v.Type, v.TurnID, v.Reason, v.Until = "step.deferred", event.Turn, event.Reason, event.Until
	case *journal.StepReplied:
		v.Type, v.TurnID, v.Step, v.Usage = "step.completed", event.Turn, event.Step, &event.Usage
	case *journal.CallStarted:
		v.Type, v.TurnID, v.Attempt = "call.started", event.Turn, event.Attempt
		v.Call = &ToolCall{ID: event.Call, Name: event.Name, Input: json.RawMessage(event.Input)}
	case *journal.CallFinished:
		v.Type, v.TurnID = "call.completed", event.Turn
		v.Call = &ToolCall{ID: event.Call, Name: event.Name}
	case *journal.QuestionOpened:
		question(event.Question)
	case *journal.QuestionAnswered:
		asked, err := earlier[*journal.QuestionOpened](ctx, r, event.Opened)
		if err != nil {
			return v, err
		}
		question(asked.Question.With(event.Answer))
	case *journal.QuestionRegistered:
		question(event.Question)
	case *journal.QuestionSettled:
		registered, err := earlier[*journal.QuestionRegistered](ctx, r, event.Registered)
		if err != nil {
			return v, err
		}
		question(registered.Question.With(event.Answer))
	case *journal.ChildAssigned:
		v.Type, v.TurnID, v.Agent = "child.started", event.Turn, event.Child.Agent
		v.Turn = &Turn{ID: event.Call, SessionID: event.Child.ID, Branch: journal.Main, Status: "queued", WaitingOn: []Wait{}}
	case *journal.ChildReported:
		v.Type, v.TurnID, v.Agent = "child.completed", event.Turn, event.Child.Agent
		v.Turn = new(endedTurn(&journal.State{Name: event.Child.Journal, Session: journal.Session{ID: event.Child.ID}}, &event.Outcome))
	}
	return v, err
}

// waitingText returns the text of the turn queued at seq, while it waits behind
// another. At any other time it would show readers what middleware takes out.
func (r *reader) waitingText(ctx context.Context, seq uint64, turn string) (text string, err error) {
	if r.head == nil || r.head.Seq < seq {
		if r.head, err = r.journals.Load(ctx, r.name); err != nil {
			return "", err
		}
	}
	if q := r.head.Queued(turn); q != nil && q.Seq == seq && !q.Resumes && kernel.CurrentTurn(r.head) != turn {
		text = model.Message{Parts: q.Parts}.Text()
	}
	return text, nil
}
