package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/engine/internal/deliver"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/internal/store"
)

const (
	sweepBatch = 500
	// dropsAtOnce keeps a sweep well inside Lambda's 1,024 open files.
	dropsAtOnce = 64
	// retryAfter is how long a failing timer is put off, so that it does not
	// stand in front of the rest.
	retryAfter = time.Minute
)

// pass is one sweep over the timers.
type pass struct {
	*Sweeper
	// queueDown is why a notification failed. The rest are then put off
	// untried, or a queue that hangs would use up the time of every timer.
	queueDown error
	// timedOut holds the webhooks that have timed out.
	timedOut map[string]bool
}

// fireAll fires what is due until none is left or time runs short. A timer that
// fails does not stop the rest, and the first failure is returned.
func (p *pass) fireAll(ctx context.Context) error {
	var failed error
	// The index lags, and may list again what has just been done.
	seen := map[store.Key]bool{}
	for {
		keys, err := p.DB.Store.Due(ctx, time.Now(), sweepBatch)
		if err != nil {
			return fmt.Errorf("list what is due: %w", err)
		}
		fresh := slices.DeleteFunc(slices.Clone(keys), func(key store.Key) bool { return seen[key] })
		for _, key := range fresh {
			seen[key] = true
		}
		failed = cmp.Or(failed, p.fireBatch(ctx, fresh))
		if len(keys) < sweepBatch || len(fresh) == 0 || nearDeadline(ctx) {
			return failed
		}
	}
}

// fireBatch fires timers in order, except that deltas are dropped side by side. Every
// streamed step leaves dozens, and timers would fall behind them.
func (p *pass) fireBatch(ctx context.Context, keys []store.Key) (failed error) {
	var drops errgroup.Group
	drops.SetLimit(dropsAtOnce)
	for _, key := range keys {
		switch {
		case nearDeadline(ctx):
		case records.DropsDeltas(key):
			drops.Go(func() error { return p.fireOne(ctx, key) })
		default:
			failed = cmp.Or(failed, p.fireOne(ctx, key))
		}
	}
	return cmp.Or(failed, drops.Wait())
}

// fireOne fires a timer and only then deletes it, so a crash repeats it. A
// timer that has set itself again has a new version, and stays.
func (p *pass) fireOne(ctx context.Context, key store.Key) error {
	r, err := p.DB.Store.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) || err == nil && (r.Due.IsZero() || r.Due.After(time.Now())) {
		return nil
	}
	if err != nil {
		return err
	}
	if err = p.dispatch(ctx, r); err == nil {
		return p.DB.Remove(ctx, key, r.Version)
	}
	return errors.Join(fmt.Errorf("sweep %s/%s: %w", key.Space, key.ID, err), p.postpone(ctx, r, retryAfter))
}

// postpone makes a timer due later, unless it has been written since r was read.
func (p *pass) postpone(ctx context.Context, r store.Record, by time.Duration) error {
	was := r.Version
	r.Version, r.Due = records.NewVersion(), time.Now().Add(by)
	if err := p.DB.Store.Put(ctx, r, was); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

// dispatch does what a timer says. A kind that this release does not know is an
// error, so the timer is kept for one that does.
func (p *pass) dispatch(ctx context.Context, r store.Record) error {
	t, err := records.Decode[records.DueTimer](ctx, p.DB, r)
	switch {
	case err != nil:
		return err
	case t.Wake != nil:
		return p.Courier.Wake(ctx, deliver.Wake{Journal: *t.Wake, Due: t.At})
	case t.Announce != nil:
		if p.queueDown == nil {
			p.queueDown = p.Notifier.Enqueue(ctx, *t.Announce)
		}
		return p.queueDown
	case t.Purge != nil:
		return p.Sessions.Purge(ctx, *t.Purge)
	case t.Expire != nil:
		return p.Sessions.Expire(ctx, *t.Expire)
	case t.Webhook != nil:
		return p.retryWebhook(ctx, r, t)
	case t.Gate != nil:
		return p.Gates.Check(ctx, *t.Gate)
	case t.Drop != nil:
		return p.DB.RemoveAll(ctx, *t.Drop)
	case t.Fire != nil:
		return p.runSchedule(ctx, *t.Fire, r.Version)
	}
	return fmt.Errorf("the timer was %w", codec.ErrNewer)
}
