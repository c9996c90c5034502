package handler

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tarry-run/tarry/internal/queue"
)

// renewals is how many times a lease is renewed in its own length, so that
// one lost renewal does not lose the lease.
const renewals = 3

// Hold renews the deliveries' leases until release is called. Release waits for
// the renewals to end, since Lambda freezes whatever outlives a handler.
func (h *Handlers) Hold(ctx context.Context, source queue.Queue, deliveries ...queue.Delivery) (release func()) {
	ctx, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	for _, d := range deliveries {
		renewing.Go(func() {
			tick := time.NewTicker(h.lease() / renewals)
			defer tick.Stop()
			for held := true; held; held = h.renew(ctx, source, d) {
				select {
				case <-ctx.Done():
					return
				case <-tick.C:
				}
			}
		})
	}
	return func() {
		cancel()
		renewing.Wait()
	}
}

// renew makes d's visibility end one lease from now.
func (h *Handlers) renew(ctx context.Context, source queue.Queue, d queue.Delivery) (held bool) {
	try, cancel := context.WithTimeout(ctx, h.lease()/renewals)
	defer cancel()
	err := source.Extend(try, d.Receipt, h.lease())
	if err != nil && ctx.Err() == nil {
		h.log().WarnContext(ctx, "could not renew the lease", "message_id", d.ID, "error", err)
	}
	return !errors.Is(err, queue.ErrExpired)
}

func (h *Handlers) lease() time.Duration {
	return queue.RoundLease(cmp.Or(h.Lease, DefaultLease))
}
