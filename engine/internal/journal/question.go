package journal

import (
	"fmt"
	"slices"
	"time"
)

// Kind says what a question asks for.
type Kind string

// The kinds of question, spelt as the API spells them.
const (
	Approval   Kind = "approval"
	Input      Kind = "input"
	ToolResult Kind = "tool_result"
	// Callback waits for a remote tool that has answered "later".
	Callback Kind = "callback"
)

// Question asks someone outside about one call, with exactly these arguments:
// for an approval, or for its result. The latter has the call's id for its own.
type Question struct {
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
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
	Digest   string `json:"digest,omitempty"`
	Type     string `json:"type,omitempty"`
	Resource string `json:"resource,omitempty"`
	Warning  string `json:"warning,omitempty"`
	// Rememberable means that nothing but the type and resource made it necessary.
	Rememberable bool `json:"rememberable,omitempty"`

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
	// Supplied gives a result. Refused is the root's answer at its cap.
	Supplied Verdict = "answered"
	Refused  Verdict = "refused"
)

// Answer closes a question.
type Answer struct {
	Verdict Verdict   `json:"verdict"`
	Time    time.Time `json:"time"`
	// Input is set only if the reviewer changed the arguments.
	Input    string `json:"input,omitempty"`
	Reason   string `json:"reason,omitempty"`
	By       string `json:"by,omitempty"`
	Key      string `json:"key,omitempty"`
	Remember bool   `json:"remember,omitempty"`
	// Digest is that of a supplied result.
	Digest string `json:"digest,omitempty"`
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

// Listed is an open question, with the number of the event that listed it.
type Listed struct {
	*Question
	At uint64 `json:"at"`
}

// Question returns the open question with this id, or nil.
func (s *State) Question(id string) *Question {
	if i := slices.IndexFunc(s.Questions, func(l Listed) bool { return l.ID == id }); i >= 0 {
		return s.Questions[i].Question
	}
	return nil
}

// hold puts q, open or closed, on its call.
func (s *State) hold(q *Question) error {
	switch c := s.Call(q.Call); {
	case c == nil:
		return errNoCall(q.Call)
	case q.Kind == Approval:
		c.Question = q
		c.Screened = c.Screened && !c.Edited()
	default:
		c.Awaits = q
	}
	return nil
}

func errNotOpen(id string) error { return fmt.Errorf("question %s is not open", id) }

// Asked opens a question.
type Asked struct {
	Question *Question `json:"question"`
}

func (e *Asked) apply(s *State) error {
	s.list(e.Question)
	return s.hold(e.Question)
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
		return errNotOpen(e.ID)
	}
	q := open.With(e.Answer)
	if err := s.hold(q); err != nil {
		return err
	}
	s.Turn.Answered = append(s.Turn.Answered, q)
	s.unlist(q)
	return nil
}
