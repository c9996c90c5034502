package handler

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/queue"
)

const (
	// reportTime is kept back from an invocation to report its failures. One
	// that times out reports nothing, and its whole batch comes again.
	reportTime = 2 * time.Second
	// startTime is the least time in which a message is worth starting.
	startTime = 3 * time.Second
	// maxBackoff caps the wait of a failed message, which doubles from 1 s.
	maxBackoff = 5 * time.Minute
)

// The system attributes of an SQS record.
const (
	groupAttribute    = "MessageGroupId"
	receivesAttribute = "ApproximateReceiveCount"
)

var errNoTime = errors.New("the invocation is too near its deadline")

// consumer takes one message. On nil the message is acknowledged.
type consumer func(context.Context, queue.Delivery) error

// batch hands an event's messages to consume, in order. A message that fails
// takes those behind it in its FIFO group along, so that none overtakes it.
func (h *Handlers) batch(ctx context.Context, event events.SQSEvent, source queue.Queue, consume consumer) (events.SQSEventResponse, error) {
	response := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	if err := checkEvent(event); err != nil {
		return response, err
	}
	ctx, cancel := leaveTimeToReport(ctx)
	defer cancel()

	var retries []queue.Delivery
	held := map[string]bool{}
	for _, record := range event.Records {
		d := delivery(record)
		if !held[d.Group] {
			err := h.attempt(ctx, d, consume)
			if err == nil {
				continue
			}
			if errors.Is(err, engine.ErrSuperseded) {
				// The message is another worker's now, and so is its lease.
				h.log().InfoContext(ctx, "another worker took over", "message_id", d.ID)
				d.Receipt = ""
			} else {
				h.log().WarnContext(ctx, "message failed and will come again", "message_id", d.ID, "receives", d.Receives, "error", err)
			}
			held[d.Group] = d.Group != ""
		}
		retries = append(retries, d)
		response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: d.ID})
	}
	h.backOff(ctx, source, retries)
	return response, nil
}

func checkEvent(event events.SQSEvent) error {
	if len(event.Records) == 0 || slices.ContainsFunc(event.Records, func(m events.SQSMessage) bool { return m.MessageId == "" }) {
		return errors.New(`not an SQS event: expected {"Records": [{"messageId": ..., "body": ...}]}`)
	}
	return nil
}

func leaveTimeToReport(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(ctx, deadline.Add(-reportTime))
	}
	return ctx, func() {}
}

// attempt calls consume if there is time, and turns a panic into an error.
func (h *Handlers) attempt(ctx context.Context, d queue.Delivery, consume consumer) (err error) {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < startTime {
		return errNoTime
	}
	defer func() {
		if p := recover(); p != nil {
			h.log().ErrorContext(ctx, "panic", "message_id", d.ID, "value", fmt.Sprint(p), "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return consume(ctx, d)
}

// backOff brings failed messages back sooner than the queue's visibility
// timeout would. If it fails, they are only late.
func (h *Handlers) backOff(ctx context.Context, source queue.Queue, failed []queue.Delivery) {
	if source == nil { // an update has taken the queue away, and has yet to stop its trigger
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTime*3/4)
	defer cancel()
	for _, d := range failed {
		if d.Receipt == "" {
			continue
		}
		wait := min(time.Second<<min(d.Receives-1, 16), maxBackoff)
		if err := source.Extend(ctx, d.Receipt, wait); err != nil {
			h.log().WarnContext(ctx, "could not hasten a retry", "message_id", d.ID, "error", err)
		}
	}
}

func delivery(m events.SQSMessage) queue.Delivery {
	receives, _ := strconv.Atoi(m.Attributes[receivesAttribute]) // absent from events made by hand
	d := queue.Delivery{
		Message:  queue.Message{Body: m.Body, Group: m.Attributes[groupAttribute], Attributes: map[string]string{}},
		ID:       m.MessageId,
		Receipt:  m.ReceiptHandle,
		Receives: max(receives, 1),
	}
	for name, a := range m.MessageAttributes {
		if a.StringValue != nil {
			d.Attributes[name] = *a.StringValue
		}
	}
	return d
}

// SQSEvent returns the event that Lambda makes of these deliveries.
func SQSEvent(deliveries ...queue.Delivery) events.SQSEvent {
	var event events.SQSEvent
	for _, d := range deliveries {
		m := events.SQSMessage{
			MessageId:         d.ID,
			ReceiptHandle:     d.Receipt,
			Body:              d.Body,
			EventSource:       "aws:sqs",
			Attributes:        map[string]string{receivesAttribute: strconv.Itoa(d.Receives)},
			MessageAttributes: map[string]events.SQSMessageAttribute{},
		}
		if d.Group != "" {
			m.Attributes[groupAttribute] = d.Group
		}
		for name, value := range d.Attributes {
			m.MessageAttributes[name] = events.SQSMessageAttribute{DataType: "String", StringValue: &value}
		}
		event.Records = append(event.Records, m)
	}
	return event
}

// Acknowledged returns the deliveries that Lambda deletes after this response.
func Acknowledged(deliveries []queue.Delivery, response events.SQSEventResponse) []queue.Delivery {
	return slices.DeleteFunc(slices.Clone(deliveries), func(d queue.Delivery) bool {
		return slices.Contains(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: d.ID})
	})
}
