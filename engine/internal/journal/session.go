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

// RetentionSet says that a turn found its agent with a new retention.
type RetentionSet struct {
	For time.Duration `json:"for"`
}

func (e *RetentionSet) apply(s *State) error {
	s.Retention = e.For
	s.addEffect(Effect{Retain: s.Time.Add(e.For)})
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
	s.addEffect(Effect{Erase: true})
	return nil
}
