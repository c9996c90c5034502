package handler

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-lambda-go/events"

	"github.com/tarry-run/tarry/internal/queue"
)

// Run works on the branch that a wake names, for as long as there is work or
// time. The wake's visibility is the worker's lease.
//
// Losing the lease does not stop the worker: that would cut off a tool whose
// result may still be wanted. The journal stops it if another takes over.
func (h *Handlers) Run(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	if isFrom(event, queue.BatchRunsName) {
		return h.RunBatch(ctx, event)
	}
	return h.run(ctx, event, h.Queues.Runs)
}

// RunBatch is Run for the wakes of the batch lane.
func (h *Handlers) RunBatch(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	return h.run(ctx, event, cmp.Or(h.Queues.BatchRuns, h.Queues.Runs))
}

// isFrom reports whether an event comes from the deployment's queue of that name.
func isFrom(event events.SQSEvent, name string) bool {
	return len(event.Records) > 0 && strings.HasSuffix(event.Records[0].EventSourceARN, "-"+name)
}

func (h *Handlers) run(ctx context.Context, event events.SQSEvent, source queue.Queue) (events.SQSEventResponse, error) {
	return h.batch(ctx, event, source, func(ctx context.Context, d queue.Delivery) error {
		// Shorten the visibility before any work, so that a crash costs one lease.
		if h.renew(ctx, source, d) {
			release := h.Hold(ctx, source, d)
			defer release()
		}
		return h.Engine.Run(ctx, d.Body)
	})
}
