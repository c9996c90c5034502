package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/internal/view"
	"github.com/tarry-run/tarry/engine/turn"
)

// ErrNoAuthority is what an Authority's checks wrap when they fail.
var ErrNoAuthority = errors.New("no authority")

// Authority shows that a worker is running a child's turn, now. Only the worker
// makes one, after it has admitted the turn. It can read and check, and can never
// start, prolong or write to a run. The zero Authority grants nothing.
type Authority struct{ run *authority }

type authority struct {
	db       *records.DB
	journals *journal.Journals
	log      *slog.Logger
	session  journal.Session
	name     journal.Name
	turn     string
	// activation is the highest that the branch can show while the worker has it.
	activation uint64
	done       <-chan struct{}
	reader     atomic.Bool
}

// SessionID returns the id of the child.
func (a Authority) SessionID() string {
	if a.run == nil {
		return ""
	}
	return a.run.session.ID
}

// Done is closed when the turn is cancelled or ends, or its worker stops.
func (a Authority) Done() <-chan struct{} {
	if a.run == nil {
		closed := make(chan struct{})
		close(closed)
		return closed
	}
	return a.run.done
}

// ReaderCallable reports whether skills_read is among the child's final tools.
// It is false until the SkillFactory has returned.
func (a Authority) ReaderCallable() bool { return a.run != nil && a.run.reader.Load() }

// Check fails unless the run is live and m is exactly its session, which must
// be an ordinary child. It reads nothing.
func (a Authority) Check(m turn.Manifest) error {
	select {
	case <-a.Done():
		return fmt.Errorf("%w: the run is over", ErrNoAuthority)
	default:
	}
	own := view.Manifest(a.run.session)
	switch {
	case m.Depth == 0 || m.Strict:
		return fmt.Errorf("%w: %q is not an ordinary child", ErrNoAuthority, m.Session)
	case !m.CreatedAt.Equal(own.CreatedAt) || !m.ParentCreatedAt.Equal(own.ParentCreatedAt):
		return fmt.Errorf("%w: the session or its parent was made at another time", ErrNoAuthority)
	}
	m.CreatedAt, m.ParentCreatedAt = own.CreatedAt, own.ParentCreatedAt // equal instants need not be ==
	if m != own {
		return fmt.Errorf("%w: it is for another session", ErrNoAuthority)
	}
	return nil
}

// Session reads the child afresh. It fails as Check does, and also if the worker
// has been superseded or an ancestor is not the one that the child was born under.
func (a Authority) Session(ctx context.Context) (turn.Manifest, error) {
	if a.run == nil {
		return turn.Manifest{}, ErrNoAuthority
	}
	m, err := a.run.reload(ctx, a)
	if err == nil {
		err = a.Check(m) // the reads took time
	}
	if err != nil {
		return turn.Manifest{}, err
	}
	return m, nil
}

func (r *authority) reload(ctx context.Context, a Authority) (m turn.Manifest, err error) {
	s, _, err := records.Get[journal.Session](ctx, r.db, records.SessionKey(r.name.Tenant, r.session.ID))
	if err != nil {
		return m, err
	}
	if err := a.Check(view.Manifest(s)); err != nil {
		return m, err
	}
	head, err := r.journals.Load(ctx, r.name)
	switch {
	case err != nil:
		return m, err
	case head.Activation > r.activation:
		return m, fmt.Errorf("%w: %w", ErrNoAuthority, ErrSuperseded)
	case head.Turn == nil || head.Turn.ID != r.turn || head.Turn.Stopping != nil:
		return m, fmt.Errorf("%w: the turn has stopped", ErrNoAuthority)
	}
	for _, link := range s.Ancestors {
		ancestor, _, err := records.Get[journal.Session](ctx, r.db, records.SessionKey(s.Tenant, link.Session))
		if err != nil {
			return m, err
		}
		if ancestor.Incarnation != link.Journal.Incarnation {
			return m, fmt.Errorf("%w: the ancestor %q has been deleted", ErrNoAuthority, link.Session)
		}
	}
	return view.Manifest(s), nil
}

// MarshalJSON fails: an Authority means nothing outside its worker.
func (Authority) MarshalJSON() ([]byte, error) {
	return nil, errors.New("an Authority cannot be serialised")
}
