package journal

import (
	"fmt"
	"slices"
	"time"
)

// Question asks a person to approve one call, with exactly these arguments.
type Question struct {
	ID string `json:"id"`
	// Journal is the branch that asked, and the only one that can decide. Seq
	// is the number of its Asked event.
	Journal Name   `json:"journal"`
	Seq     uint64 `json:"seq"`

	Session string   `json:"session"`
	Path    []string `json:"path"`
	Turn    string   `json:"turn"`
	Step    int      `json:"step"`
	Call    string   `json:"call"`

	Tool     string `json:"tool"`
	Input    string `json:"input"`
	Digest   string `json:"digest"`
	Type     string `json:"type"`
	Resource string `json:"resource,omitempty"`
	Warning  string `json:"warning,omitempty"`

	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	// Answer is nil while the question is open.
	Answer *Answer `json:"answer,omitempty"`
}

// Verdict is where a question stands.
type Verdict string

// The verdicts. Withdrawn is spelt as the API spells it.
const (
	Pending   Verdict = "pending"
	Approved  Verdict = "approved"
	Denied    Verdict = "denied"
	Expired   Verdict = "expired"
	Withdrawn Verdict = "cancelled"
)

// Answer closes a question.
type Answer struct {
	Verdict Verdict   `json:"verdict"`
	Time    time.Time `json:"time"`
	// Input is set only if the reviewer changed the arguments.
	Input  string `json:"input,omitempty"`
	Reason string `json:"reason,omitempty"`
	By     string `json:"by,omitempty"`
	Key    string `json:"key,omitempty"`
}

// Status returns the answer's verdict, or Pending.
func (q *Question) Status() Verdict {
	if q.Answer == nil {
		return Pending
	}
	return q.Answer.Verdict
}

// With returns a copy of q that has the answer a.
func (q *Question) With(a Answer) *Question {
	answered := *q
	answered.Answer = &a
	return &answered
}

// Question returns the open question with this id, or nil.
func (s *State) Question(id string) *Question {
	if i := slices.IndexFunc(s.Questions, func(q *Question) bool { return q.ID == id }); i >= 0 {
		return s.Questions[i]
	}
	return nil
}

// Asked opens a question.
type Asked struct {
	Question *Question `json:"question"`
}

func (e *Asked) apply(s *State) error {
	c := s.Call(e.Question.Call)
	if c == nil {
		return errNoCall(e.Question.Call)
	}
	c.Question = e.Question
	s.Questions = append(s.Questions, e.Question)
	s.effect(Effect{Publish: e.Question})
	return nil
}

// Answered closes a question. Only an open one can be closed, which is how the
// first decision wins.
type Answered struct {
	ID string `json:"id"`
	// Asked is the number of the Asked event.
	Asked  uint64 `json:"asked"`
	Answer Answer `json:"answer"`
}

func (e *Answered) apply(s *State) error {
	open := s.Question(e.ID)
	if open == nil {
		return fmt.Errorf("approval %s is not open", e.ID)
	}
	q := open.With(e.Answer)
	c := s.Call(q.Call)
	if c == nil {
		return errNoCall(q.Call)
	}
	c.Question = q
	s.Turn.Answered = append(s.Turn.Answered, q)
	s.Questions = slices.DeleteFunc(s.Questions, func(other *Question) bool { return other == open })
	s.effect(Effect{Publish: q})
	return nil
}
