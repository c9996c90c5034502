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

// listQuestion adds an open question to those that the branch shows.
func (s *State) listQuestion(q *Question) {
	s.Questions = append(s.Questions, Listed{q, s.Seq})
	s.addEffect(Effect{Publish: q})
}

// unlistQuestion takes a question that is now closed off the list.
func (s *State) unlistQuestion(q *Question) {
	s.Questions = slices.DeleteFunc(s.Questions, func(l Listed) bool { return l.ID == q.ID })
	if _, known := s.Granted(q.Type, q.Resource); q.Answer.Remember && !known && s.Session.IsRoot() {
		s.Grants = append(s.Grants[max(0, len(s.Grants)+1-maxGrants):], Grant{q.Type, q.Resource, q.ID})
	}
	s.addEffect(Effect{Publish: q})
}

// QuestionRegistered lists a descendant's question at the root. Only the branch that
// asked can close it.
type QuestionRegistered struct {
	Question *Question `json:"question"`
}

func (e *QuestionRegistered) apply(s *State) error {
	if s.Question(e.Question.ID) != nil {
		return fmt.Errorf("question %s is already listed", e.Question.ID)
	}
	s.listQuestion(e.Question)
	return nil
}

// QuestionSettled tells the root how a descendant's question was closed.
type QuestionSettled struct {
	ID string `json:"id"`
	// Registered is the number of the QuestionRegistered event.
	Registered uint64 `json:"registered"`
	Answer     Answer `json:"answer"`
}

func (e *QuestionSettled) apply(s *State) error {
	q := s.Question(e.ID)
	if q == nil {
		return errNotOpen(e.ID)
	}
	s.unlistQuestion(q.With(e.Answer))
	return nil
}

// QuestionIntercepted is the root's own answer to a descendant's question, which no
// person is then shown: a remembered approval, or a refusal at the cap.
type QuestionIntercepted struct {
	ID      string `json:"id"`
	Journal Name   `json:"journal"`
	Answer  Answer `json:"answer"`
}

func (e *QuestionIntercepted) apply(s *State) error {
	s.addEffect(Effect{Intercept: e})
	return nil
}
