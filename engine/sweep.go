package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/internal/store"
)

const (
	sweepBatch = 500
	// dropsAtOnce keeps a sweep well inside Lambda's 1,024 open files.
	dropsAtOnce = 64
	// retryAfter is how long a failing chore is put off, so that it does not
	// stand in front of the rest.
	retryAfter = time.Minute
)

// chore is a record with a due time. One field is set.
type chore struct {
	Wake     *journal.Name `json:"wake,omitempty"`
	Announce *Notification `json:"announce,omitempty"`
	Purge    *sessionRef   `json:"purge,omitempty"`
	Expire   *sessionRef   `json:"expire,omitempty"`
	Webhook  *webhook      `json:"webhook,omitempty"`
	Drop     *store.Key    `json:"drop,omitempty"`
	Fire     *scheduleRow  `json:"fire,omitempty"`
}

// dueChore is a chore with the time that it was set for.
type dueChore struct {
	chore
	At time.Time `json:"at"`
}

func (e *Engine) schedule(ctx context.Context, key store.Key, at time.Time, c chore) error {
	_, err := e.put(ctx, write{key: key, value: dueChore{c, at}, due: at}, store.Any)
	return err
}

// Sweep does the chores that have come due, and returns dead-lettered wakes to
// their queue. Call it about once a minute; overlapping calls do no harm.
func (e *Engine) Sweep(ctx context.Context) error {
	if err := e.canWake(); err != nil {
		return err
	}
	return errors.Join(e.sweepWakes(ctx), (&sweeper{Engine: e, silent: map[string]bool{}}).chores(ctx))
}

// sweeper is one pass over the chores.
type sweeper struct {
	*Engine
	// unannounced is why a notification failed. The rest are then put off
	// untried, or a queue that hangs would use up the time of every timer.
	unannounced error
	// silent holds the webhooks that have timed out.
	silent map[string]bool
}

func (e *sweeper) chores(ctx context.Context) error {
	var failed error
	// The index lags, and may list again what has just been done.
	seen := map[store.Key]bool{}
	for {
		keys, err := e.store.Due(ctx, time.Now(), sweepBatch)
		if err != nil {
			return fmt.Errorf("list what is due: %w", err)
		}
		fresh := slices.DeleteFunc(slices.Clone(keys), func(key store.Key) bool { return seen[key] })
		for _, key := range fresh {
			seen[key] = true
		}
		failed = cmp.Or(failed, e.batch(ctx, fresh))
		if len(keys) < sweepBatch || len(fresh) == 0 || nearDeadline(ctx) {
			return failed
		}
	}
}

// batch does chores in order, except that deltas are dropped side by side. Every
// streamed step leaves dozens, and timers would fall behind them.
func (e *sweeper) batch(ctx context.Context, keys []store.Key) (failed error) {
	var drops errgroup.Group
	drops.SetLimit(dropsAtOnce)
	for _, key := range keys {
		switch {
		case nearDeadline(ctx):
		case dropsDeltas(key):
			drops.Go(func() error { return e.sweepChore(ctx, key) })
		default:
			failed = cmp.Or(failed, e.sweepChore(ctx, key))
		}
	}
	return cmp.Or(failed, drops.Wait())
}

func nearDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && time.Until(deadline) < sendTimeout
}

// sweepChore does a chore and only then deletes it, so a crash repeats it. A
// chore that has set itself again has a new version, and stays.
func (e *sweeper) sweepChore(ctx context.Context, key store.Key) error {
	r, err := e.store.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) || err == nil && (r.Due.IsZero() || r.Due.After(time.Now())) {
		return nil
	}
	if err != nil {
		return err
	}
	if err = e.do(ctx, r); err == nil {
		return e.remove(ctx, key, r.Version)
	}
	return errors.Join(fmt.Errorf("sweep %s/%s: %w", key.Space, key.ID, err), e.postpone(ctx, r, retryAfter))
}

func (e *sweeper) postpone(ctx context.Context, r store.Record, by time.Duration) error {
	was := r.Version
	r.Version, r.Due = newVersion(), time.Now().Add(by)
	if err := e.store.Put(ctx, r, was); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

func (e *sweeper) do(ctx context.Context, r store.Record) error {
	c, err := decode[dueChore](ctx, e.Engine, r)
	switch {
	case err != nil:
		return err
	case c.Wake != nil:
		return e.wake(ctx, wake{Journal: *c.Wake, Due: c.At})
	case c.Announce != nil:
		if e.unannounced == nil {
			e.unannounced = e.announce(ctx, *c.Announce)
		}
		return e.unannounced
	case c.Purge != nil:
		return e.purge(ctx, *c.Purge)
	case c.Expire != nil:
		return e.expire(ctx, *c.Expire)
	case c.Webhook != nil:
		return e.retryWebhook(ctx, r, c)
	case c.Drop != nil:
		return e.drop(ctx, *c.Drop)
	case c.Fire != nil:
		return e.fire(ctx, *c.Fire, r.Version)
	}
	return fmt.Errorf("the chore was %w", codec.ErrNewer)
}
