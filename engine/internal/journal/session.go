package journal

import (
	"errors"
	"time"
)

// SessionCreated is the first event of a session's main branch.
type SessionCreated struct {
	Session Session `json:"session"`
}

func (e *SessionCreated) apply(s *State) error {
	if s.Seq != 1 {
		return errors.New("the journal has already begun")
	}
	s.Session = e.Session
	return nil
}

// Retained says that a turn found its agent with a new retention.
type Retained struct {
	For time.Duration `json:"for"`
}

func (e *Retained) apply(s *State) error {
	s.Retention = e.For
	s.effect(Effect{Retain: s.Time.Add(e.For)})
	return nil
}

// SessionDeleted closes a branch. Only EffectsDone may follow.
type SessionDeleted struct{}

func (*SessionDeleted) apply(s *State) error {
	if s.Turn != nil || len(s.Inbox) > 0 {
		return errors.New("a turn has not ended")
	}
	s.Deleted = true
	s.Window = Window{}
	s.effect(Effect{Erase: true})
	return nil
}
