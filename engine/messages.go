package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
)

// Messages lists a branch's whole conversation. Results come in call order, so
// one is listed only when those before it are.
//
// A cursor is an event's number, a dot, and how many of the messages that the
// event leads have been read: a reply leads its results.
func (sm *sessionManager) Messages(ctx context.Context, c Caller, ref Ref, p Page) (List[Message], error) {
	page, pageErr := newPager[Message](p)
	seq, count, _ := strings.Cut(cmp.Or(p.After, "1.0"), ".")
	lead, cursorErr := seqAfter(Page{After: seq})
	skip, err := strconv.Atoi(count)
	if cursorErr != nil || err != nil || lead == 0 {
		return List[Message]{}, errCursor(p)
	}
	b, err := sm.branch(ctx, c, ref)
	if err = cmp.Or(pageErr, err); err != nil {
		return List[Message]{}, err
	}

	start, led := lead, 0
	add := func(m Message) bool {
		led++
		return lead == start && led <= skip || page.add(m, fmt.Sprintf("%d.%d", lead, led))
	}
	reader := newReader(sm.journals, b.session, b.name)
	var awaited []string
	results := map[string]Message{}
	for r, err := range sm.journals.Scan(ctx, b.name, lead-1) {
		if err != nil {
			return List[Message]{}, err
		}
		m, err := reader.message(ctx, r)
		switch {
		case err != nil:
			return List[Message]{}, err
		case m == nil:
			continue
		case m.Role == string(model.Tool):
			results[m.CallID] = *m
		default:
			lead, led, awaited = r.Seq, 0, nil
			for _, call := range m.ToolCalls {
				awaited = append(awaited, call.ID)
			}
			if !add(*m) {
				return page.List, nil
			}
		}
		for ; len(awaited) > 0 && results[awaited[0]].Seq != 0; awaited = awaited[1:] {
			if !add(results[awaited[0]]) {
				return page.List, nil
			}
			delete(results, awaited[0])
		}
	}
	return page.List, nil
}

// Ledger returns a branch's context ledger.
func (sm *sessionManager) Ledger(ctx context.Context, c Caller, ref Ref) (ledger.State, error) {
	b, err := sm.branch(ctx, c, ref)
	if err != nil {
		return ledger.State{}, err
	}
	s, err := sm.load(ctx, b)
	if err != nil {
		return ledger.State{}, err
	}
	l := s.Window.Ledger // the state is shared
	l.Events, l.TranscriptItemSHA256, l.Baselines = slices.Clone(l.Events), slices.Clone(l.TranscriptItemSHA256), maps.Clone(l.Baselines)
	return l, nil
}

// message returns the message that an event adds to the conversation, if any.
func (r *reader) message(ctx context.Context, recorded journal.Recorded) (*Message, error) {
	switch event := r.note(recorded).(type) {
	case *journal.TurnStarted, *journal.Steered:
		a := admitted(event)
		queued, err := earlier[*journal.TurnQueued](ctx, r, a.Queued)
		if err != nil || queued.Resumes {
			return nil, err
		}
		return messageView(recorded.Seq, a.Turn, a.Message(queued)), nil
	case *journal.StepReplied:
		m := messageView(recorded.Seq, event.Turn, event.Message)
		for i, c := range event.Message.Calls {
			m.ToolCalls = append(m.ToolCalls, ToolCall{ID: event.CallIDs[i], Name: c.Name, Input: json.RawMessage(c.Input)})
		}
		return m, nil
	case *journal.CallFinished:
		return &Message{
			Seq: recorded.Seq, TurnID: event.Turn, Role: string(model.Tool),
			Content: event.Content, CallID: event.Call, Name: event.Name, IsError: event.IsError,
		}, nil
	}
	return nil, nil
}

func admitted(event journal.Event) journal.Admitted {
	if started, ok := event.(*journal.TurnStarted); ok {
		return started.Admitted
	}
	return event.(*journal.Steered).Admitted
}

func messageView(seq uint64, turn string, m model.Message) *Message {
	view := &Message{Seq: seq, TurnID: turn, Role: string(m.Role), Content: m.Text()}
	if slices.ContainsFunc(m.Parts, func(p model.Part) bool { return p.Type != model.Text }) {
		view.Parts = m.Parts
	}
	return view
}
