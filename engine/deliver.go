package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/store"
)

// courier takes inputs to their branches, and wakes them.
type courier struct {
	db       *recordDB
	journals *journal.Journals
	runs     queue.Queue
}

// input is something from outside a branch: a turn, a decision, a cancel.
type input struct {
	to journal.Name
	// session, if set, starts a journal that is still empty.
	session *journal.Session
	// id makes a repeat do nothing. An input needs none if the state at the
	// head shows whether it has been applied.
	id string
	// apply emits the input's events. It runs again whenever another commit
	// takes the slot. If it fails, nothing is written.
	apply func(*journal.Draft) error
}

// receipt says where a delivery left its branch.
type receipt struct {
	*journal.State
	// first is the commit of an earlier delivery, if this one was a repeat.
	first *journal.Commit
}

// errGone means that an input's session has been deleted.
var errGone = errors.New("the session is deleted")

// maxContention is how many slots in a row one delivery may lose.
const maxContention = 64

// deliver appends an input to its branch and wakes the branch. Only when it
// returns nil may the input be acknowledged. A repeat appends nothing but still
// wakes, since the first delivery may have died between the two.
func (cr *courier) deliver(ctx context.Context, in input) (receipt, error) {
	if err := cr.canWake(); err != nil {
		return receipt{}, err
	}
	r, err := cr.append(ctx, in)
	if err != nil {
		return r, err
	}
	return r, cr.wake(ctx, wake{Journal: in.to})
}

func (cr *courier) append(ctx context.Context, in input) (receipt, error) {
	s, err := cr.journals.Load(ctx, in.to)
	if err != nil {
		return receipt{}, err
	}
	if s.Deleted || s.Seq == 0 && in.session == nil {
		return receipt{}, errGone
	}
	searched, err := cr.claim(ctx, s, in.id)
	if err != nil {
		return receipt{}, err
	}
	for try := range maxContention {
		if in.id != "" && searched < s.Seq {
			if first, err := cr.delivered(ctx, s, searched, in.id); first != nil || err != nil {
				return receipt{s, first}, err
			}
			searched = s.Seq
		}
		d := s.Draft(time.Now(), 0)
		if s.Seq == 0 {
			d.Emit(&journal.SessionCreated{Session: *in.session})
		}
		d.Delivers(in.id)
		if err := in.apply(d); err != nil {
			return receipt{}, err
		}
		after, err := cr.journals.Append(ctx, d)
		if !errors.Is(err, journal.ErrSlotTaken) {
			return receipt{State: after}, err
		}
		if err := journal.Backoff(ctx, min(try, 6)); err != nil {
			return receipt{}, err
		}
		if s, err = cr.journals.CatchUp(ctx, s); err != nil {
			return receipt{}, err
		}
		if s.Deleted {
			return receipt{}, errGone
		}
	}
	return receipt{}, fmt.Errorf("deliver to %s: lost %d slots in a row", in.to, maxContention)
}

// claim returns a number that the input, if it has landed or ever does, comes
// after. It says where to look, never that the input is there.
func (cr *courier) claim(ctx context.Context, s *journal.State, id string) (uint64, error) {
	if id == "" {
		return 0, nil
	}
	key := claimKey(s.Name, id)
	if won, err := cr.db.put(ctx, write{key: key, value: s.Seq}, store.Absent); won || err != nil {
		return s.Seq, err
	}
	head, _, err := get[uint64](ctx, cr.db, key)
	return head, err
}

// delivered finds the commit of an input, between a number and s.
func (cr *courier) delivered(ctx context.Context, s *journal.State, after uint64, id string) (*journal.Commit, error) {
	for r, err := range cr.journals.Scan(ctx, s.Name, after) {
		if err != nil || r.Seq > s.Seq {
			return nil, err
		}
		if r.Commit.Input == id {
			return r.Commit, nil
		}
	}
	return nil, nil
}
