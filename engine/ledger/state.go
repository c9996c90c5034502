package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

const schemaVersion = 1

// State is a ledger. The zero State is an empty one. Its methods return new
// states, and never change the one that they are called on.
type State struct {
	SchemaVersion int `json:"schema_version"`
	// StateRevision advances with every change.
	StateRevision uint64 `json:"state_revision"`
	// PrefixEpoch advances with every reset. Within one, each request extends
	// the one before.
	PrefixEpoch  uint64              `json:"prefix_epoch"`
	NextSequence uint64              `json:"next_sequence"`
	Baselines    map[string]Baseline `json:"baselines"`
	Events       []Event             `json:"events"`
	// CacheScopeSHA256 and TranscriptItemSHA256 are what the last request held.
	CacheScopeSHA256     string   `json:"cache_scope_sha256"`
	TranscriptItemSHA256 []string `json:"transcript_item_sha256"`
	LastResetReason      Reason   `json:"last_reset_reason,omitempty"`
}

// Baseline is the latest event of a type.
type Baseline struct {
	Revision      uint64 `json:"revision"`
	ContentSHA256 string `json:"content_sha256"`
}

// Reason says why an epoch ended.
type Reason string

// The reasons for a reset.
const (
	CacheScopeChanged      Reason = "cache_scope_changed"
	HardTruncation         Reason = "hard_truncation"
	Compression            Reason = "compression"
	Rollback               Reason = "rollback"
	ExplicitHistoryRewrite Reason = "explicit_history_rewrite"
	RetentionLimit         Reason = "retention_limit"
)

// MarshalJSON writes every field, with no null for an empty one.
func (s State) MarshalJSON() ([]byte, error) {
	type plain State
	s.SchemaVersion = schemaVersion
	s.Events = append([]Event{}, s.Events...)
	s.TranscriptItemSHA256 = append([]string{}, s.TranscriptItemSHA256...)
	if s.Baselines == nil {
		s.Baselines = map[string]Baseline{}
	}
	return json.Marshal(plain(s))
}

// UnmarshalJSON reads a missing schema_version as 1, and refuses a later one.
func (s *State) UnmarshalJSON(data []byte) error {
	type plain State
	read := plain{SchemaVersion: schemaVersion}
	if err := json.Unmarshal(data, &read); err != nil {
		return err
	}
	if read.SchemaVersion > schemaVersion {
		return fmt.Errorf("the ledger has schema version %d, and this release reads %d", read.SchemaVersion, schemaVersion)
	}
	*s = State(read)
	return nil
}

// epochUnused reports whether no request has been made in this epoch.
func (s State) epochUnused() bool {
	return s.CacheScopeSHA256 == "" && len(s.Events) == 0 && len(s.TranscriptItemSHA256) == 0
}

// Reset ends the epoch. Resets with no request between them share one new epoch.
func (s State) Reset(why Reason) State {
	next := State{SchemaVersion: schemaVersion, StateRevision: s.StateRevision + 1, PrefixEpoch: s.PrefixEpoch, LastResetReason: why}
	if !s.epochUnused() || s.LastResetReason == "" {
		next.PrefixEpoch++
	}
	return next
}

// Change is the difference that one request makes to a ledger, and is what
// gets stored.
type Change struct {
	// Base is the StateRevision that the change was made from.
	Base  uint64 `json:"base"`
	Reset Reason `json:"reset,omitempty"`
	// Scope is set when an epoch begins.
	Scope string `json:"scope,omitempty"`
	// Transcript and Events are appended.
	Transcript []string `json:"transcript,omitempty"`
	Events     []Event  `json:"events,omitempty"`
}

// ErrStale means that a ledger has moved on since a Change was made from it.
var ErrStale = errors.New("the ledger's revision is stale")

// Apply returns the state after c. Of two changes made from one revision, the
// second fails with ErrStale. A nil Change changes nothing.
func (s State) Apply(c *Change) (State, error) {
	if c == nil {
		return s, nil
	}
	if c.Base != s.StateRevision {
		return s, fmt.Errorf("%w: the change is to %d, and the ledger is at %d", ErrStale, c.Base, s.StateRevision)
	}
	if c.Reset != "" {
		s = s.Reset(c.Reset)
	}
	s.SchemaVersion, s.StateRevision = schemaVersion, c.Base+1
	if c.Scope != "" {
		s.CacheScopeSHA256 = c.Scope
	}
	s.TranscriptItemSHA256 = append(slices.Clip(s.TranscriptItemSHA256), c.Transcript...)
	if len(c.Events) == 0 {
		return s, nil
	}
	s.Events = append(slices.Clip(s.Events), c.Events...)
	baselines := map[string]Baseline{}
	maps.Copy(baselines, s.Baselines)
	for _, e := range c.Events {
		baselines[e.BlockType], s.NextSequence = Baseline{e.Revision, e.ContentSHA256}, e.Sequence+1
	}
	s.Baselines = baselines
	return s, nil
}
