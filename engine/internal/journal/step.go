package journal

import (
	"cmp"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/turn"
)

// StepProgress is a step's progress towards a reply from the model.
type StepProgress struct {
	// Open is set from the start of an attempt until its end is recorded. A
	// worker that finds it set follows one that died.
	Open bool `json:"open,omitempty"`
	// Attempts counts those that started, less those that met a busy provider.
	Attempts int `json:"attempts,omitempty"`

	Mode turn.Mode `json:"mode,omitempty"`
	View View      `json:"view,omitempty"`
	// Reconciled is set once the ledger has been written for this request.
	Reconciled bool `json:"reconciled,omitempty"`

	// Cut is set while the request is for a summary of those messages, and
	// Compacted once that has come.
	Cut       Cut  `json:"cut,omitzero"`
	Compacted bool `json:"compacted,omitempty"`
	// Overflows counts the times that the provider found the request too long.
	// Overflow is its last reason, until the window has been compacted.
	Overflows int    `json:"overflows,omitempty"`
	Overflow  string `json:"overflow,omitempty"`

	// Deferrals counts the waits, the first of which began at Since. The last
	// is Deferred, recorded by the event numbered DeferredSeq.
	Deferrals   int           `json:"deferrals,omitempty"`
	Since       time.Time     `json:"since,omitzero"`
	Deferred    *StepDeferred `json:"deferred,omitempty"`
	DeferredSeq uint64        `json:"deferred_seq,omitempty"`
}

// StepStarted is the intent to ask the model, committed before the request
// leaves.
type StepStarted struct {
	Turn    string `json:"turn"`
	Step    int    `json:"step"`
	Attempt int    `json:"attempt"`
	// State and Mode are those that the step begins in.
	State turn.State `json:"state"`
	Mode  turn.Mode  `json:"mode"`
	View  View       `json:"view,omitempty"`
	// Stream says that the attempt writes deltas.
	Stream bool `json:"stream,omitempty"`
	// Ledger is the ledger's change, if the request is the step's own. If it is
	// for a summary, Cut says of what.
	Ledger *ledger.Change `json:"ledger,omitempty"`
	Cut    Cut            `json:"cut,omitzero"`
}

func (e *StepStarted) apply(s *State) error {
	r := &s.Turn.Request
	r.Open, r.Attempts, r.Deferred = true, e.Attempt, nil
	s.Turn.State, r.Mode, r.View = e.State, e.Mode, e.View
	r.Cut, r.Reconciled = e.Cut, e.Cut.Count == 0
	s.Window.InputsSeen = s.Seq
	next, err := s.Window.Ledger.Apply(e.Ledger)
	s.Window.setLedger(next)
	return err
}

// StepOverflowed ends an attempt whose request did not fit the model's window.
type StepOverflowed struct {
	Turn   string `json:"turn"`
	Reason string `json:"reason"`
	// Tokens is the request's estimated size, if that was what it was refused for.
	Tokens int `json:"tokens,omitempty"`
}

func (e *StepOverflowed) apply(s *State) error {
	s.Turn.Request = StepProgress{Overflows: s.Turn.Request.Overflows + 1, Overflow: e.Reason}
	if e.Tokens > 0 {
		s.Window.OverflowTokens = min(e.Tokens, cmp.Or(s.Window.OverflowTokens, e.Tokens))
	}
	return nil
}

// StepDeferred ends an attempt that failed, and says when to make the next.
type StepDeferred struct {
	Turn   string    `json:"turn"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
	// Busy gives the attempt back.
	Busy bool `json:"busy,omitempty"`
	// Timer is set when the wait is too long for a worker to sit out.
	Timer bool `json:"timer,omitempty"`
}

func (e *StepDeferred) apply(s *State) error {
	r := &s.Turn.Request
	if r.Deferrals == 0 {
		r.Since = s.Time
	}
	r.Deferrals++
	r.Open, r.Deferred, r.DeferredSeq = false, e, s.Seq
	if e.Busy {
		r.Attempts--
	}
	if e.Timer {
		s.addEffect(Effect{WakeAt: e.Until})
	}
	return nil
}

// StepReplied records the model's reply, and opens its calls.
type StepReplied struct {
	Turn    string        `json:"turn"`
	Step    int           `json:"step"`
	Message model.Message `json:"message"`
	// CallIDs are the journal's ids for Message.Calls. Unlike the model's,
	// they are unique in the deployment.
	CallIDs []string    `json:"call_ids,omitempty"`
	Usage   model.Usage `json:"usage,omitzero"`
	// Digests are those of the calls.
	Digests []string `json:"digests,omitempty"`
	// Size is that of the request and the reply, which Usage counts in tokens.
	Size int `json:"size,omitempty"`
	// Stop is set unless the model simply finished.
	Stop model.Stop `json:"stop,omitempty"`
}

func (e *StepReplied) apply(s *State) error {
	t := s.Turn
	t.Request = StepProgress{}
	s.clearNested()
	t.Steps, t.LastText, t.Final = e.Step, e.Message.Text(), len(e.CallIDs) == 0 && e.Stop != model.Paused
	t.CallCount += len(e.CallIDs)
	t.Usage = t.Usage.Add(e.Usage)
	for i, id := range e.CallIDs {
		t.InARow++
		if t.LastCall != e.Digests[i] {
			t.LastCall, t.InARow = e.Digests[i], 1
		}
		t.Calls = append(t.Calls, StepCall{ID: id, Requested: e.Message.Calls[i], InARow: t.InARow})
	}
	if tokens := e.Usage.Tokens(); tokens > e.Usage.OutputTokens {
		s.Window.TokenCount = TokenCount{Tokens: tokens, Bytes: e.Size}
		if tokens > s.Window.OverflowTokens {
			s.Window.OverflowTokens = 0 // this model takes more
		}
	}
	if e.Stop != model.Refused {
		s.Window.Refusals = 0
	}
	// Providers refuse a message that says nothing, and one that they withheld.
	if e.Stop != model.Refused && (!t.Final || strings.TrimSpace(t.LastText) != "") {
		s.addMessage(s.Seq, e.Message)
	}
	return nil
}
