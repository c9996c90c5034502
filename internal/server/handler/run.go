package handler

import (
	"context"

	"github.com/aws/aws-lambda-go/events"

	"github.com/tarry-run/tarry/internal/queue"
)

// Run works on the branch that a wake names, for as long as there is work or
// time. The wake's visibility is the worker's lease.
//
// Losing the lease does not stop the worker: that would cut off a tool whose
// result may still be wanted. The journal stops it if another takes over.
func (h *Handlers) Run(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	return h.batch(ctx, event, h.Queues.Runs, func(ctx context.Context, d queue.Delivery) error {
		// Shorten the visibility before any work, so that a crash costs one lease.
		if h.renew(ctx, h.Queues.Runs, d) {
			release := h.Hold(ctx, h.Queues.Runs, d)
			defer release()
		}
		return h.Engine.Run(ctx, d.Body)
	})
}
