package journal

import (
	"fmt"
	"slices"
)

// maxGrants is how many remembered approvals a root keeps.
const maxGrants = 1024

// Grant is an approval that a reviewer asked to have remembered.
type Grant struct {
	Type     string `json:"type"`
	Resource string `json:"resource,omitempty"`
	Approval string `json:"approval"`
}

// Granted returns the remembered approval of a permission, if there is one.
func (s *State) Granted(permissionType, resource string) (approval string, ok bool) {
	for _, g := range s.Grants {
		if g.Type == permissionType && g.Resource == resource {
			return g.Approval, true
		}
	}
	return "", false
}

// list adds an open question to those that the branch shows.
func (s *State) list(q *Question) {
	s.Questions = append(s.Questions, Listed{q, s.Seq})
	s.effect(Effect{Publish: q})
}

// unlist takes a question that is now closed off the list.
func (s *State) unlist(q *Question) {
	s.Questions = slices.DeleteFunc(s.Questions, func(l Listed) bool { return l.ID == q.ID })
	if _, known := s.Granted(q.Type, q.Resource); q.Answer.Remember && !known && s.Session.IsRoot() {
		s.Grants = append(s.Grants[max(0, len(s.Grants)+1-maxGrants):], Grant{q.Type, q.Resource, q.ID})
	}
	s.effect(Effect{Publish: q})
}

// Registered lists a descendant's question at the root. Only the branch that
// asked can close it.
type Registered struct {
	Question *Question `json:"question"`
}

func (e *Registered) apply(s *State) error {
	if s.Question(e.Question.ID) != nil {
		return fmt.Errorf("question %s is already listed", e.Question.ID)
	}
	s.list(e.Question)
	return nil
}

// Settled tells the root how a descendant's question was closed.
type Settled struct {
	ID string `json:"id"`
	// Registered is the number of the Registered event.
	Registered uint64 `json:"registered"`
	Answer     Answer `json:"answer"`
}

func (e *Settled) apply(s *State) error {
	q := s.Question(e.ID)
	if q == nil {
		return errNotOpen(e.ID)
	}
	s.unlist(q.With(e.Answer))
	return nil
}

// Intercepted is the root's own answer to a descendant's question, which no
// person is then shown: a remembered approval, or a refusal at the cap.
type Intercepted struct {
	ID      string `json:"id"`
	Journal Name   `json:"journal"`
	Answer  Answer `json:"answer"`
}

func (e *Intercepted) apply(s *State) error {
	s.effect(Effect{Intercept: e})
	return nil
}
