package journal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
)

// Turn is the turn that a branch is working on.
type Turn struct {
	ID         string      `json:"id"`
	Generation string      `json:"generation"`
	Usage      model.Usage `json:"usage"`
	// Input is the number of the event that admitted the turn.
	Input uint64 `json:"input"`
	// Displaced holds the callers' blocks as they were, if the turn changed them.
	Displaced *[]ledger.Block `json:"displaced,omitempty"`
	// OutputSchema is the turn's own, if it has one. Repairs counts the answers
	// that did not pass.
	OutputSchema string `json:"output_schema,omitempty"`
	Repairs      int    `json:"repairs,omitempty"`
	// Steps and CallCount count the model's replies, and the calls in them.
	Steps     int `json:"steps"`
	CallCount int `json:"call_count"`

	// Said is the text of the last reply. Final is set if that made no calls.
	Said  string `json:"said,omitempty"`
	Final bool   `json:"final,omitempty"`

	// Request is the progress towards the next reply.
	Request Request `json:"request,omitzero"`
	// Calls are those of the last reply, until all have their results.
	Calls []Call `json:"calls,omitempty"`

	// Hidden names tools under the ceiling that the model is not offered.
	Hidden []string `json:"hidden,omitempty"`

	// Mandate is set on a child's turn.
	Mandate *Mandate `json:"mandate,omitempty"`
	// Assignments are the turns given to children, Spawns of which made a new one.
	Assignments []Assignment `json:"assignments,omitempty"`
	Spawns      int          `json:"spawns,omitempty"`

	// Answered are the turn's questions that are no longer open.
	Answered []*Question `json:"answered,omitempty"`
	// Insisted counts calls that were refused because a person had said no.
	Insisted int `json:"insisted,omitempty"`

	// Stopping is how the turn will end, once nothing is in flight.
	Stopping *Ending `json:"stopping,omitempty"`
}

// Status is how a turn ended.
type Status string

// The ways to end.
const (
	Completed Status = "completed"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Ending is a Status with its output and, for a failure, its cause.
type Ending struct {
	Status     Status `json:"status"`
	Output     string `json:"output,omitempty"`
	OutputJSON string `json:"output_json,omitempty"`
	Code       string `json:"code,omitempty"`
	Message    string `json:"message,omitempty"`
}

// Outcome is all that is kept of a turn that has ended.
type Outcome struct {
	Turn       string `json:"turn"`
	Generation string `json:"generation,omitempty"`
	Ending
	Usage model.Usage `json:"usage,omitzero"`
}

var errNoTurn = errors.New("no turn is running")

// Acting reports whether a worker has begun a request or a call that has not
// ended. That worker's wake is then still in the queue.
func (s *State) Acting() bool {
	return s.Turn != nil && (s.Turn.Request.Open ||
		slices.ContainsFunc(s.Turn.Calls, func(c Call) bool { return c.Attempts > 0 && c.Result == nil && c.Parked == nil && c.Awaits == nil }))
}

// Queued returns the turn with this id if it is in the inbox.
func (s *State) Queued(id string) *TurnQueued {
	if i := slices.IndexFunc(s.Inbox, func(q *TurnQueued) bool { return q.Turn == id }); i >= 0 {
		return s.Inbox[i]
	}
	return nil
}

// dequeue takes a turn out of the inbox.
func (s *State) dequeue(id string) (*TurnQueued, error) {
	q := s.Queued(id)
	if q == nil {
		return nil, fmt.Errorf("turn %s is not queued", id)
	}
	s.Inbox = slices.DeleteFunc(s.Inbox, func(other *TurnQueued) bool { return other == q })
	return q, nil
}

// TurnQueued puts a turn in the inbox.
type TurnQueued struct {
	Turn string `json:"turn"`
	// Seq is the event's own number, for TurnStarted to point back at.
	Seq          uint64          `json:"seq"`
	Parts        []model.Part    `json:"parts"`
	Context      []ContextChange `json:"context,omitempty"`
	OutputSchema string          `json:"output_schema,omitempty"`
	Mandate      *Mandate        `json:"mandate,omitempty"`
	// Digest tells a repeat of the request from another with the same id.
	Digest string `json:"digest"`
}

// Size returns the bytes of text and data that the turn holds.
func (e *TurnQueued) Size() (size int) {
	for _, p := range e.Parts {
		size += len(p.Text) + len(p.Data)
	}
	for _, c := range e.Context {
		size += len(c.Content)
	}
	return size + len(e.OutputSchema)
}

func (e *TurnQueued) apply(s *State) error {
	if s.Deleted {
		return errors.New("the session is deleted")
	}
	s.Inbox = append(s.Inbox, e)
	return nil
}

// TurnStarted admits a queued turn to the conversation, and pins its generation.
type TurnStarted struct {
	Turn       string `json:"turn"`
	Queued     uint64 `json:"queued"`
	Generation string `json:"generation"`
}

func (e *TurnStarted) apply(s *State) error {
	if s.Turn != nil {
		return fmt.Errorf("turn %s is still running", s.Turn.ID)
	}
	q, err := s.dequeue(e.Turn)
	if err != nil {
		return err
	}
	s.Turn = &Turn{ID: e.Turn, Generation: e.Generation, Input: s.Seq, OutputSchema: q.OutputSchema, Mandate: q.Mandate}
	if len(q.Context) > 0 {
		s.Turn.Displaced = new(append([]ledger.Block{}, s.Window.Context...))
		s.Window.Context = s.Window.WithContext(q.Context)
	}
	s.hear(s.Seq, model.Message{Role: model.User, Parts: q.Parts})
	return nil
}

// TurnStopping fixes how the running turn will end. Nothing starts after it.
type TurnStopping struct {
	Turn string `json:"turn"`
	Ending
}

func (e *TurnStopping) apply(s *State) error {
	if s.Turn == nil {
		return errNoTurn
	}
	s.Turn.Stopping = &e.Ending
	return nil
}

// TurnEnded ends the running turn, or one that is still queued.
type TurnEnded struct {
	Outcome
}

func (e *TurnEnded) apply(s *State) error {
	if s.Turn != nil && s.Turn.ID == e.Turn {
		if len(s.Turn.Calls) > 0 {
			return errors.New("a call has no result")
		}
		s.Turn, s.Children = nil, s.Children[max(0, len(s.Children)-maxChildren):]
	} else if _, err := s.dequeue(e.Turn); err != nil {
		return err
	}
	s.Last = &e.Outcome
	s.effect(Effect{Announce: s.Last})
	return nil
}
