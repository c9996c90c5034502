package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Limits on one epoch.
const (
	MaxEvents = 256
	// MaxText is the size in bytes of all rendered text.
	MaxText = 2 << 20
)

// bytesPerToken turns an input budget into a size of text.
const bytesPerToken = 4

// ErrTooLarge means that the current blocks alone are over a limit.
var ErrTooLarge = errors.New("the context is too large")

// Input is what a request is about to hold.
type Input struct {
	// Session goes into the ids of events.
	Session string
	// Scope is from Scope.
	Scope      string
	Transcript []Item
	Blocks     []Block
	// Budget is the model's input budget in tokens, or 0 if it is unknown.
	Budget int
	// Cause, if set, is why the transcript no longer extends the last.
	Cause Reason
}

// Reconcile returns the change that brings s up to date with in, or nil if it
// is. Store the change, on condition of its Base, before the request leaves.
func (s State) Reconcile(in Input) (*Change, error) {
	in.Scope = cmp.Or(in.Scope, digest(nil)) // an empty one marks a fresh epoch
	blocks := map[string]Block{}
	for _, b := range in.Blocks {
		if err := b.Check(); err != nil {
			return nil, fmt.Errorf("block %w", err)
		}
		if _, twice := blocks[b.Type]; twice {
			return nil, fmt.Errorf("there are two blocks of type %s", b.Type)
		}
		blocks[b.Type] = b
	}
	c := s.change(in, blocks, s.resetReason(in))
	if c.Reset == "" && !s.epochUnused() && needsCompacting(slices.Concat(s.Events, c.Events), in.Budget) {
		c = s.change(in, blocks, RetentionLimit)
	}
	if c.Scope != "" && needsCompacting(c.Events, 0) {
		return nil, fmt.Errorf("%w: %d blocks make %d bytes, and the limits are %d and %d", ErrTooLarge, len(c.Events), size(c.Events), MaxEvents, MaxText)
	}
	if c.Scope == "" && len(c.Transcript) == 0 && len(c.Events) == 0 {
		return nil, nil
	}
	return c, nil
}

// resetReason returns why in cannot extend the last request, if it cannot.
func (s State) resetReason(in Input) Reason {
	sent, now := s.TranscriptItemSHA256, in.Transcript
	switch {
	case s.epochUnused():
		return ""
	case s.CacheScopeSHA256 != in.Scope:
		return CacheScopeChanged
	case len(sent) <= len(now) && s.hasAllAnchors(now) && slices.EqualFunc(sent, now[:len(sent)], func(sum string, item Item) bool { return sum == item.SHA256 }):
		return ""
	}
	matched := 0
	for _, sum := range sent {
		if matched < len(now) && now[matched].SHA256 == sum {
			matched++
		}
	}
	if matched == len(now) {
		return cmp.Or(in.Cause, Rollback)
	}
	return cmp.Or(in.Cause, ExplicitHistoryRewrite)
}

// hasAllAnchors reports whether every event still has its message.
func (s State) hasAllAnchors(transcript []Item) bool {
	for _, e := range s.Events {
		at := slices.IndexFunc(transcript, func(item Item) bool { return item.ID == e.AnchorMessageID })
		if at >= 0 {
			transcript = transcript[at:]
		} else if e.AnchorMessageID != "" {
			return false
		}
	}
	return true
}

// change returns what to append, after a reset if there is a reason for one.
func (s State) change(in Input, blocks map[string]Block, reset Reason) *Change {
	c := &Change{Base: s.StateRevision, Reset: reset}
	if reset != "" {
		s = s.Reset(reset)
	}
	var anchor string
	if s.epochUnused() {
		c.Scope = in.Scope
	} else if n := len(in.Transcript); n > 0 {
		anchor = in.Transcript[n-1].ID
	}
	for _, item := range in.Transcript[len(s.TranscriptItemSHA256):] {
		c.Transcript = append(c.Transcript, item.SHA256)
	}
	types := slices.AppendSeq(slices.Collect(maps.Keys(blocks)), maps.Keys(s.Baselines))
	slices.SortFunc(types, compareTypes)
	for _, blockType := range slices.Compact(types) {
		was := s.Baselines[blockType]
		e := Event{
			Epoch: s.PrefixEpoch, Sequence: s.NextSequence + uint64(len(c.Events)), AnchorMessageID: anchor,
			BlockType: blockType, Revision: was.Revision + 1, SupersedesRevision: was.Revision,
			Kind: Removed, ContentSHA256: removalDigest(blockType),
		}
		b, live := blocks[blockType]
		if live {
			e.Kind, e.ContentSHA256 = Snapshot, b.digest()
		}
		if e.ContentSHA256 != was.ContentSHA256 {
			e.ID = eventID(in.Session, e.Epoch, blockType, e.Revision, e.ContentSHA256)
			e.RenderedText = e.render(b)
			c.Events = append(c.Events, e)
		}
	}
	return c
}

// needsCompacting reports whether events are past a limit, or waste too much of the
// budget on what has been superseded.
func needsCompacting(events []Event, budget int) bool {
	total := size(events)
	if len(events) > MaxEvents || total > MaxText {
		return true
	}
	quarter := budget * bytesPerToken / 4
	if budget == 0 || total <= quarter {
		return false
	}
	live, seen := 0, map[string]bool{}
	for _, e := range slices.Backward(events) {
		if !seen[e.BlockType] && e.Kind == Snapshot {
			live += len(e.RenderedText)
		}
		seen[e.BlockType] = true
	}
	// Blocks that about fill the quarter by themselves must not reset at every change.
	return total-live > quarter/4
}

func size(events []Event) (bytes int) {
	for _, e := range events {
		bytes += len(e.RenderedText)
	}
	return bytes
}
