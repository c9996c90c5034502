package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/tarry-run/tarry/engine/internal/catalog"
	"github.com/tarry-run/tarry/engine/internal/deliver"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/internal/store"
)

// questionManager lists the questions that turns ask, and takes their answers.
type questionManager struct {
	db       *records.DB
	journals *journal.Journals
	catalog  *catalog.Catalog
	courier  *deliver.Courier
	sessions *sessionManager
	log      *slog.Logger

	callbackKey atomic.Pointer[[]byte]
}

// project brings a question's records up to date. It may be repeated, and late:
// an open question never overwrites a closed one.
func (qm *questionManager) project(ctx context.Context, row records.Question) error {
	q := row.Question
	key, timer := row.Keys()
	w := records.Write{Key: key, Value: row, Owner: row.Root.Journal(journal.Main)}
	if q.Answer != nil {
		if _, err := qm.db.Put(ctx, w, store.Any); err != nil {
			return err
		}
		return qm.db.Remove(ctx, timer, store.Any)
	}
	won, err := qm.db.Put(ctx, w, store.Absent)
	if err == nil && !won {
		row, _, err = records.Get[records.Question](ctx, qm.db, key)
	}
	if err != nil || row.Question == nil || row.Question.Answer != nil {
		return err
	}
	return qm.db.SetTimer(ctx, timer, q.ExpiresAt, records.Timer{Wake: &q.Journal})
}

// settle has answer close a question if it is still open at its journal's head,
// and returns the question as it was closed, by whoever came first.
func (qm *questionManager) settle(ctx context.Context, row records.Question, answer func(*journal.Draft, *journal.Question) error) (*journal.Question, error) {
	asked, root := row.Question, row.RootJournal()
	doomed, err := qm.doomed(ctx, asked)
	if err != nil {
		return nil, err
	}
	r, err := qm.courier.Deliver(ctx, deliver.Input{To: asked.Journal, Apply: func(d *journal.Draft) error {
		kernel.Expire(d)
		switch q := d.Question(asked.ID); {
		case q == nil:
		case doomed:
			kernel.Cancel(d, q.Turn)
		default:
			return answer(d, q)
		}
		return nil
	}})
	if err != nil {
		return nil, err
	}
	if row.Question, err = qm.answered(ctx, r.State, asked); err != nil {
		return nil, err
	}
	// Workers will do this too, but the caller may look before they have.
	err = qm.project(ctx, row)
	if asked.Journal != root {
		err = errors.Join(err, qm.forward(ctx, root, row.Question))
	}
	if err != nil {
		qm.log.WarnContext(ctx, "a question's records are left for its worker", "question", asked.ID, "error", err)
	}
	return row.Question, nil
}

// doomed reports whether a cancel is on its way down to the child that asked q.
// It must not be overtaken by an answer that was sent after it.
func (qm *questionManager) doomed(ctx context.Context, q *journal.Question) (bool, error) {
	if len(q.Path) == 1 || q.Answer != nil {
		return false, nil
	}
	child, version, err := records.Get[journal.Session](ctx, qm.db, records.SessionKey(q.Journal.Tenant, q.Session))
	if err != nil || version == store.Absent {
		return true, err
	}
	below := child.ID
	for _, ancestor := range slices.Backward(child.Ancestors) {
		s, err := qm.journals.Load(ctx, ancestor.Journal)
		if err != nil || s.Turn == nil || !slices.ContainsFunc(s.Turn.Assignments, func(a journal.Assignment) bool {
			return a.Child.ID == below && a.Ending == nil && !a.Cancelled
		}) {
			return true, err
		}
		below = ancestor.Session
	}
	return false, nil
}

// answered returns a question that is closed in s, with its answer.
func (qm *questionManager) answered(ctx context.Context, s *journal.State, q *journal.Question) (*journal.Question, error) {
	if q.Answer != nil {
		return q, nil
	}
	if s.Turn != nil {
		for _, closed := range s.Turn.Answered {
			if closed.ID == q.ID {
				return closed, nil
			}
		}
	}
	for r, err := range qm.journals.Scan(ctx, q.Journal, q.Seq) {
		if err != nil {
			return nil, err
		}
		if event, ok := r.Event.(*journal.QuestionAnswered); ok && event.ID == q.ID {
			return q.With(event.Answer), nil
		}
	}
	return nil, fmt.Errorf("read %s: question %s is neither open nor answered", q.Journal, q.ID)
}
