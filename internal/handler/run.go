package handler

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/tarry-run/tarry/internal/queue"
)

// renewals is how many times a lease is renewed in its own length, so that
// one lost renewal does not lose the lease.
const renewals = 3

// Run works on the branch that a wake names, for as long as there is work or
// time. The wake's visibility is the worker's lease.
func (h *Handlers) Run(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	return h.batch(ctx, event, h.Queues.Runs, func(ctx context.Context, d queue.Delivery) error {
		release := h.hold(ctx, d)
		defer release()
		return h.Engine.Run(ctx, d.Body)
	})
}

// hold shortens d's visibility to the lease, and renews it until release is
// called. Release waits for the renewals to end, since Lambda freezes whatever
// outlives a handler.
//
// Losing the lease does not stop the worker: that would cut off a tool whose
// result may still be wanted. The journal stops it if another takes over.
func (h *Handlers) hold(ctx context.Context, d queue.Delivery) (release func()) {
	lease := cmp.Or(h.Lease, DefaultLease)
	ctx, cancel := context.WithCancel(ctx)
	renew := func() (held bool) {
		try, cancel := context.WithTimeout(ctx, queue.RoundLease(lease)/renewals)
		defer cancel()
		err := h.Queues.Runs.Extend(try, d.Receipt, lease)
		if err != nil && ctx.Err() == nil {
			h.log().WarnContext(ctx, "could not renew the lease", "message_id", d.ID, "error", err)
		}
		return !errors.Is(err, queue.ErrExpired)
	}

	var renewing sync.WaitGroup
	tick := time.NewTicker(queue.RoundLease(lease) / renewals)
	if renew() { // before any work, so that a crash in it costs one lease
		renewing.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-tick.C:
					if !renew() {
						return
					}
				}
			}
		})
	}
	return func() {
		cancel()
		renewing.Wait()
		tick.Stop()
	}
}
