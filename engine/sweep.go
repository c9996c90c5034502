package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/internal/queue"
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

// sweeper fires the timers that are due, and returns dead wakes to their queue.
type sweeper struct {
	db       *recordDB
	journals *journal.Journals
	courier  *courier
	notifier *notifier
	sessions *sessionManager
	// deadWakes is the dead-letter queue of the runs queue.
	deadWakes queue.Queue
	log       *slog.Logger
}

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

func (db *recordDB) schedule(ctx context.Context, key store.Key, at time.Time, c chore) error {
	_, err := db.put(ctx, write{key: key, value: dueChore{chore: c, At: at}, due: at}, store.Any)
	return err
}

// Sweep does the chores that have come due, and returns dead-lettered wakes to
// their queue. Call it about once a minute; overlapping calls do no harm.
func (sw *sweeper) Sweep(ctx context.Context) error {
	if err := sw.courier.canWake(); err != nil {
		return err
	}
	return errors.Join(sw.sweepWakes(ctx), (&pass{sweeper: sw, silent: map[string]bool{}}).chores(ctx))
}

// pass is one sweep over the timers.
type pass struct {
	*sweeper
	// unannounced is why a notification failed. The rest are then put off
	// untried, or a queue that hangs would use up the time of every timer.
	unannounced error
	// silent holds the webhooks that have timed out.
	silent map[string]bool
}

func (p *pass) chores(ctx context.Context) error {
	var failed error
	// The index lags, and may list again what has just been done.
	seen := map[store.Key]bool{}
	for {
		keys, err := p.db.store.Due(ctx, time.Now(), sweepBatch)
		if err != nil {
			return fmt.Errorf("list what is due: %w", err)
		}
		fresh := slices.DeleteFunc(slices.Clone(keys), func(key store.Key) bool { return seen[key] })
		for _, key := range fresh {
			seen[key] = true
		}
		failed = cmp.Or(failed, p.batch(ctx, fresh))
		if len(keys) < sweepBatch || len(fresh) == 0 || nearDeadline(ctx) {
			return failed
		}
	}
}

// batch does chores in order, except that deltas are dropped side by side. Every
// streamed step leaves dozens, and timers would fall behind them.
func (p *pass) batch(ctx context.Context, keys []store.Key) (failed error) {
	var drops errgroup.Group
	drops.SetLimit(dropsAtOnce)
	for _, key := range keys {
		switch {
		case nearDeadline(ctx):
		case dropsDeltas(key):
			drops.Go(func() error { return p.sweepChore(ctx, key) })
		default:
			failed = cmp.Or(failed, p.sweepChore(ctx, key))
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
func (p *pass) sweepChore(ctx context.Context, key store.Key) error {
	r, err := p.db.store.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) || err == nil && (r.Due.IsZero() || r.Due.After(time.Now())) {
		return nil
	}
	if err != nil {
		return err
	}
	if err = p.do(ctx, r); err == nil {
		return p.db.remove(ctx, key, r.Version)
	}
	return errors.Join(fmt.Errorf("sweep %s/%s: %w", key.Space, key.ID, err), p.postpone(ctx, r, retryAfter))
}

func (p *pass) postpone(ctx context.Context, r store.Record, by time.Duration) error {
	was := r.Version
	r.Version, r.Due = newVersion(), time.Now().Add(by)
	if err := p.db.store.Put(ctx, r, was); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

func (p *pass) do(ctx context.Context, r store.Record) error {
	c, err := decode[dueChore](ctx, p.db, r)
	switch {
	case err != nil:
		return err
	case c.Wake != nil:
		return p.courier.wake(ctx, wake{Journal: *c.Wake, Due: c.At})
	case c.Announce != nil:
		if p.unannounced == nil {
			p.unannounced = p.notifier.announce(ctx, *c.Announce)
		}
		return p.unannounced
	case c.Purge != nil:
		return p.sessions.purge(ctx, *c.Purge)
	case c.Expire != nil:
		return p.sessions.expire(ctx, *c.Expire)
	case c.Webhook != nil:
		return p.retryWebhook(ctx, r, c)
	case c.Drop != nil:
		return p.db.drop(ctx, *c.Drop)
	case c.Fire != nil:
		return p.fire(ctx, *c.Fire, r.Version)
	}
	return fmt.Errorf("the chore was %w", codec.ErrNewer)
}
