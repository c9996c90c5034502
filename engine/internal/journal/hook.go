package journal

import (
	"maps"
	"slices"

	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
)

// HookFailed records that a package's hook threw, timed out or gave a bad answer.
type HookFailed struct {
	Turn    string `json:"turn"`
	Package string `json:"package"`
	Hook    string `json:"hook"`
	Message string `json:"message"`
}

func (*HookFailed) apply(*State) error { return nil }

// CallSupplied holds a result that came from outside until hooks have seen it.
type CallSupplied struct {
	Turn    string `json:"turn"`
	Call    string `json:"call"`
	Content string `json:"content"`
	IsError bool   `json:"is_error,omitempty"`
}

func (e *CallSupplied) apply(s *State) error {
	c := s.Call(e.Call)
	if c == nil {
		return errNoCall(e.Call)
	}
	c.Supplied = e
	return nil
}

// Revised replaces inputs that no request has held yet.
type Revised struct {
	Step   int           `json:"step"`
	Drop   []string      `json:"drop,omitempty"`
	Inputs []ledger.Item `json:"inputs,omitempty"`
}

func (e *Revised) apply(s *State) error {
	if s.Turn != nil {
		s.Turn.Revised = e.Step
	}
	s.Window.Vetted, s.Window.Items = s.Seq, e.Of(s.Window.Items)
	return nil
}

// Of returns items as they are after the revision.
func (e *Revised) Of(items []ledger.Item) []ledger.Item {
	kept := slices.DeleteFunc(slices.Clone(items), func(item ledger.Item) bool { return slices.Contains(e.Drop, item.ID) })
	return append(kept, e.Inputs...)
}

// Prompted sets the system prompt of the turn's next steps. Nil is the agent's.
type Prompted struct {
	System *string `json:"system"`
}

func (e *Prompted) apply(s *State) error {
	if s.Turn == nil {
		return errNoTurn
	}
	s.Turn.System = e.System
	return nil
}

// View is the window as a hook had it shown in one request. It is stored as its
// difference from the window, so its size does not grow with the history.
type View []Span

// Span is a run of the window's items, or else an Item that is not among them.
type Span struct {
	From int          `json:"from,omitempty"`
	To   int          `json:"to,omitempty"`
	Item *ledger.Item `json:"item,omitempty"`
}

// Of returns the messages that the view shows: with no view, all of items.
func (v View) Of(items []ledger.Item) (shown []ledger.Item) {
	if v == nil {
		return items
	}
	for _, span := range v {
		if shown = append(shown, items[span.From:span.To]...); span.Item != nil {
			shown = append(shown, *span.Item)
		}
	}
	return shown
}

// Nested is a call that a package made, from a tool or a hook of this step.
type Nested struct {
	// Scope names the tool call or the hook run that made it.
	Scope      string `json:"scope"`
	Name       string `json:"name"`
	Digest     string `json:"digest"`
	Idempotent bool   `json:"idempotent,omitempty"`
	// Result is the number of its NestedFinished event, once it has one.
	Result uint64 `json:"result,omitempty"`
}

// NestedStarted is the intent to run a package's call, committed before it runs.
type NestedStarted struct {
	Turn  string `json:"turn"`
	Call  string `json:"call"`
	Input string `json:"input"`
	Nested
}

func (e *NestedStarted) apply(s *State) error {
	if s.Turn == nil {
		return errNoTurn
	}
	s.Turn.CallCount++
	s.nest(e.Call, e.Nested)
	return nil
}

// NestedFinished gives a package's call its result.
type NestedFinished struct {
	Turn    string `json:"turn"`
	Call    string `json:"call"`
	Content string `json:"content"`
	IsError bool   `json:"is_error,omitempty"`
	// Lost means that it may or may not have taken effect.
	Lost bool `json:"lost,omitempty"`
}

func (e *NestedFinished) apply(s *State) error {
	if s.Turn == nil {
		return errNoTurn
	}
	n, ok := s.Turn.Nested[e.Call]
	if !ok {
		return errNoCall(e.Call)
	}
	if n.Result = s.Seq; e.Lost {
		s.doubt([]string{n.Digest})
	}
	s.nest(e.Call, n)
	return nil
}

func (s *State) nest(id string, n Nested) {
	nested := map[string]Nested{}
	maps.Copy(nested, s.Turn.Nested)
	nested[id], s.Turn.Nested = n, nested
}

// unnest forgets a step's nested calls, and doubts those that never finished.
func (s *State) unnest() {
	for _, id := range slices.Sorted(maps.Keys(s.Turn.Nested)) {
		if n := s.Turn.Nested[id]; n.Result == 0 {
			s.doubt([]string{n.Digest})
		}
	}
	s.Turn.Nested = nil
}

// Charged adds a package's use of the model to the turn.
type Charged struct {
	Turn    string      `json:"turn"`
	Package string      `json:"package"`
	Usage   model.Usage `json:"usage"`
}

func (e *Charged) apply(s *State) error {
	if s.Turn == nil {
		return errNoTurn
	}
	s.Turn.Usage = s.Turn.Usage.Add(e.Usage)
	return nil
}
