package journal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/ledger"
)

const (
	// maxUnsummarised is the size of window past which a restore accepts a summary that
	// was made after the damage, in place of the messages that it stands for.
	maxUnsummarised = 8 << 20
	// maxRestored is the size of the largest window that a restore makes.
	maxRestored = 32 << 20
)

// ErrTooMuchLost means that what a window has lost is more than one can hold.
var ErrTooMuchLost = fmt.Errorf("the restored window would be over the limit of %d MiB", maxRestored>>20)

// RetryID returns the id of the turn that retries another.
func RetryID(turn string) string { return "retry_" + ident.Derive(turn) }

// Restored replaces the window's messages and summary with those that it would have
// had without damage. Count says how many of the messages were missing or cut down.
type Restored struct {
	Items   []ledger.Item `json:"items"`
	Summary string        `json:"summary,omitempty"`
	Count   int           `json:"count"`
}

func (e *Restored) apply(s *State) error {
	if s.Turn != nil {
		return fmt.Errorf("turn %s is still running", s.Turn.ID)
	}
	w := &s.Window
	w.Items, w.Summary = e.Items, e.Summary
	next := w.Ledger.Reset(ledger.ExplicitHistoryRewrite)
	next.PrefixEpoch = w.Ledger.PrefixEpoch + 1 // never the one that the damage began
	w.setLedger(next)
	return nil
}

// Lost replays a journal up to head, and returns the event that undoes the damage to
// its window, or nil if there is none. Damage is a rollback that gives no reason, and
// so rests on no experiment, or a compaction that has no summary.
func (j *Journals) Lost(ctx context.Context, head *State) (*Restored, error) {
	r := replay{state: &State{Name: head.Name}, summarised: map[string]bool{}, firstTry: map[string]string{}, inputs: map[string][]string{}}
	for recorded, err := range j.Scan(ctx, head.Name, 0) {
		if err != nil {
			return nil, err
		}
		if recorded.Seq > head.Seq {
			break
		}
		r.state.Time = recorded.Commit.Time
		if err := r.next(recorded.Event); err != nil {
			return nil, fmt.Errorf("replay %s: %w", head.Name, err)
		}
	}
	count := len(changed(r.state.Window.Items, r.items))
	switch {
	case count == 0:
		return nil, nil
	case sizeOf(r.items) > maxRestored:
		return nil, ErrTooMuchLost
	}
	return &Restored{Items: sendable(r.items), Summary: r.summary, Count: count}, nil
}

// replay folds a journal, and beside it keeps the window that had no damage. Messages
// reach that only through the real one, so it never has what middleware took out.
type replay struct {
	state   *State
	items   []ledger.Item
	summary string
	// summarised holds the ids of the messages that the real window's summary stands for.
	summarised map[string]bool
	// firstTry gives the turn that a retry would go back to, by the retry's id, and
	// inputs the ids of that turn's messages.
	firstTry map[string]string
	inputs   map[string][]string
}

func (r *replay) next(event Event) error {
	before := r.state.Window
	if e, ok := event.(*TurnStarted); ok {
		r.start(e.Turn)
	} else if e, ok := event.(*Steered); ok {
		r.start(e.Turn)
	}
	if err := r.state.applyNext(event); err != nil {
		return err
	}
	switch e := event.(type) {
	case *TurnQueued:
		r.firstTry[RetryID(e.Turn)] = cmp.Or(r.firstTry[e.Turn], e.Turn)
	case *Restored:
		r.items, r.summary = slices.Clone(e.Items), e.Summary
	case *InputsRevised:
		r.revise(e)
	case *Compacted:
		if e.Reason != ledger.HardTruncation {
			r.compact(e, before)
		}
	case *RolledBack:
		if e.Reason != "" {
			r.follow(before)
			break
		}
		// An input that no step took in may not have been past the hooks.
		r.remove(func(id string) bool {
			seq, _ := strconv.ParseUint(id, 10, 64) // any other id is a hook's own
			return seq > before.InputsSeen && slices.Contains(e.Drop, id)
		})
	default:
		r.follow(before)
	}
	return nil
}

// start notes the input that the next event admits. If a retry sends it again, the
// copy that was lost stays out.
func (r *replay) start(turn string) {
	if q := r.state.Queued(turn); q == nil || q.Resumes {
		return
	}
	first, retried := r.firstTry[turn]
	if retried {
		r.remove(func(id string) bool {
			return slices.Contains(r.inputs[first], id) && indexOf(r.state.Window.Items, id) < 0
		})
	}
	r.inputs[cmp.Or(first, turn)] = []string{ItemID(r.state.Seq + 1)}
}

func (r *replay) revise(e *InputsRevised) {
	r.items = e.Of(r.items)
	for turn, ids := range r.inputs {
		if slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(e.Drop, id) }) {
			for _, item := range e.Inputs {
				r.inputs[turn] = append(r.inputs[turn], item.ID)
			}
		}
	}
}

// compact takes a whole summary, unless it was made from a damaged window.
func (r *replay) compact(e *Compacted, before Window) {
	out, _ := e.Cut.Split(before.Items)
	for _, item := range out {
		r.summarised[item.ID] = true
	}
	if len(changed(before.Items, r.items)) == 0 || sizeOf(r.items) > maxUnsummarised {
		r.remove(func(id string) bool { return r.summarised[id] })
		r.summary = e.Summary
		clear(r.summarised)
	}
}

// follow makes the change that the last event made to the real window.
func (r *replay) follow(before Window) {
	old, now := before.Items, r.state.Window.Items
	if before.Summary != r.state.Window.Summary {
		r.summary = r.state.Window.Summary
	}
	if len(old) == 0 || len(now) >= len(old) && &old[0] == &now[0] { // it can only have grown
		r.items = append(r.items, now[len(old):]...)
		return
	}
	for _, item := range changed(old, now) {
		if i := indexOf(r.items, item.ID); i >= 0 {
			r.items[i] = item
		} else {
			r.items = append(r.items, item)
		}
	}
	for _, item := range changed(now, old) {
		if indexOf(now, item.ID) < 0 {
			r.remove(func(id string) bool { return id == item.ID })
		}
	}
}

func (r *replay) remove(gone func(id string) bool) {
	r.items = slices.DeleteFunc(r.items, func(item ledger.Item) bool { return gone(item.ID) })
}

func indexOf(items []ledger.Item, id string) int {
	return slices.IndexFunc(items, func(item ledger.Item) bool { return item.ID == id })
}

// changed returns the messages of now that old lacks, or has in another form.
func changed(old, now []ledger.Item) (items []ledger.Item) {
	digests := make(map[string]string, len(old))
	for _, item := range old {
		digests[item.ID] = item.SHA256
	}
	for _, item := range now {
		if digests[item.ID] != item.SHA256 {
			items = append(items, item)
		}
	}
	return items
}

func sizeOf(items []ledger.Item) (size int) {
	for _, item := range items {
		for _, p := range item.Message.Parts {
			size += len(p.Text) + len(p.Data)
		}
		for _, c := range item.Message.Calls {
			size += len(c.Input)
		}
	}
	return size
}

// sendable drops signed reasoning, and renames a call whose id an earlier one has:
// ids were only ever unique within the window of their day.
func sendable(items []ledger.Item) []ledger.Item {
	out := make([]ledger.Item, len(items))
	used, names := map[string]bool{}, map[string]string{}
	for i, item := range items {
		m := item.Message
		m.Native, m.Calls, m.CallID = nil, slices.Clone(m.Calls), cmp.Or(names[m.CallID], m.CallID)
		for n, c := range m.Calls {
			if used[c.ID] {
				m.Calls[n].ID = "call_" + ident.Derive(item.ID, c.ID)
			}
			used[c.ID], names[c.ID] = true, m.Calls[n].ID
		}
		out[i] = ledger.NewItem(item.ID, m)
	}
	return out
}
