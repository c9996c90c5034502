package journal

import (
	"slices"

	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
)

// Cut takes the oldest messages out of the window: the first Count, less those
// whose ids are Keep or in KeepAlso.
type Cut struct {
	Count    int      `json:"count"`
	Keep     string   `json:"keep,omitempty"`
	KeepAlso []string `json:"keep_also,omitempty"`
	// Partial means that more must go than one request for a summary can quote.
	Partial bool `json:"partial,omitempty"`
}

// Keeps reports whether the message with this id stays, however old it is.
func (c Cut) Keeps(id string) bool { return id == c.Keep || slices.Contains(c.KeepAlso, id) }

// Split returns the messages that the cut takes out, and those that it leaves.
func (c Cut) Split(items []ledger.Item) (out, left []ledger.Item) {
	for i, item := range items {
		if i < c.Count && !c.Keeps(item.ID) {
			out = append(out, item)
		} else {
			left = append(left, item)
		}
	}
	return out, left
}

// Compacted replaces the oldest messages with a summary.
type Compacted struct {
	Turn    string        `json:"turn"`
	Cut     Cut           `json:"cut"`
	Summary string        `json:"summary"`
	Reason  ledger.Reason `json:"reason"`
	Usage   model.Usage   `json:"usage,omitzero"`
	Model   string        `json:"model,omitempty"`
}

func (e *Compacted) apply(s *State) error {
	t, w := s.Turn, &s.Window
	t.Usage, t.BadSummaries = t.Usage.Add(e.Usage), 0
	t.Request = t.Request.reopened()
	t.Request.Compacted = !e.Cut.Partial
	_, w.Items = e.Cut.Split(w.Items)
	w.Summary = e.Summary
	w.setLedger(w.Ledger.Reset(e.Reason))
	return nil
}

// SummaryFailed ends a request that gave no whole summary. The window stands.
type SummaryFailed struct {
	Turn   string      `json:"turn"`
	Reason string      `json:"reason"`
	Usage  model.Usage `json:"usage,omitzero"`
	Model  string      `json:"model,omitempty"`
}

func (e *SummaryFailed) apply(s *State) error {
	t := s.Turn
	t.Usage = t.Usage.Add(e.Usage)
	t.BadSummaries++
	overflow := t.Request.Overflow
	t.Request = t.Request.reopened()
	t.Request.Overflow = overflow
	return nil
}
