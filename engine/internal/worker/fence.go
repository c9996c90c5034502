package worker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/retry"
)

// ErrSuperseded means that another worker has taken the branch. The wake must
// not be acknowledged, since it may be that worker's now.
var ErrSuperseded = errors.New("another worker has taken the branch")

// readTries outlasts about ten seconds of failures.
const readTries = 12

// fence is the one way by which a worker commits and reads on, whether from its
// loop or from a package's goroutine. It refuses every head that shows another
// worker to have taken the branch.
type fence struct {
	journals *journal.Journals
	// activation is the worker's number. Two workers that loaded the same head
	// have the same one, and it belongs to the first of them to commit.
	activation uint64
	// owned is set once a commit has made the number this worker's.
	owned atomic.Bool
	// firstCommit is a lock, held while a commit that would do so is on its way.
	firstCommit chan struct{}
}

func newFence(journals *journal.Journals, head *journal.State) *fence {
	return &fence{journals: journals, activation: head.Activation + 1, firstCommit: make(chan struct{}, 1)}
}

func (f *fence) draft(s *journal.State, now time.Time) *journal.Draft {
	return s.Draft(now, f.activation)
}

// commit appends the draft that decide makes of s. If another commit takes the
// slot, nothing of the draft has happened, and decide is given the new head. An
// empty draft returns s with no read, and so says nothing of who has the branch.
// After an error from the store, the commit may have landed.
func (f *fence) commit(ctx context.Context, s *journal.State, decide func(*journal.State) (*journal.Draft, error)) (*journal.State, error) {
	for lost := 0; ; lost++ {
		d, err := decide(s)
		if err != nil {
			return nil, err
		}
		after, err := f.append(ctx, d)
		if !errors.Is(err, journal.ErrSlotTaken) {
			return after, err
		}
		if lost >= 2 {
			_ = journal.Backoff(ctx, min(lost-1, 5)) // an ended ctx fails the read too
		}
		if s, err = f.catchUp(ctx, s); err != nil {
			return nil, err
		}
	}
}

func (f *fence) append(ctx context.Context, d *journal.Draft) (*journal.State, error) {
	defer f.lockUntilOwned()()
	s, err := f.journals.Append(ctx, d)
	if err == nil && !d.Empty() {
		f.owned.Store(true)
	}
	return s, err
}

// catchUp returns the head of s's journal.
func (f *fence) catchUp(ctx context.Context, s *journal.State) (*journal.State, error) {
	return f.read(ctx, func() (*journal.State, error) { return f.journals.CatchUp(ctx, s) })
}

// load is catchUp for a goroutine that holds no committed state.
func (f *fence) load(ctx context.Context, n journal.Name) (*journal.State, error) {
	return f.read(ctx, func() (*journal.State, error) { return f.journals.Load(ctx, n) })
}

// read gets the head, and fails with ErrSuperseded if it is another worker's.
func (f *fence) read(ctx context.Context, head func() (*journal.State, error)) (s *journal.State, err error) {
	err = retry.Times(ctx, readTries, func() error {
		s, err = head()
		return err
	})
	if err != nil {
		return nil, err
	}
	defer f.lockUntilOwned()()
	if s.Activation > f.activation || s.Activation == f.activation && !f.owned.Load() {
		return nil, ErrSuperseded
	}
	return s, nil
}

// lockUntilOwned keeps a read from being judged while the worker's first commit
// is in doubt: it can be seen in the journal before its put has returned.
func (f *fence) lockUntilOwned() (unlock func()) {
	if f.owned.Load() {
		return func() {}
	}
	f.firstCommit <- struct{}{}
	return func() { <-f.firstCommit }
}
