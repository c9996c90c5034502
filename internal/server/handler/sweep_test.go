package handler_test

import (
	"log/slog"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/google/go-cmp/cmp"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/server/handler"
	"github.com/tarry-run/tarry/internal/store"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

// An update to WebhookConcurrency=0 takes the queue from the function before it stops the trigger.
func TestWebhooksStillArriveAtAFunctionThatHasLostTheirQueue(t *testing.T) {
	s, log := inmem.NewStore(), slog.New(slog.DiscardHandler)
	unreadable := store.Record{Key: store.Key{Space: "a", ID: "unreadable"}, Version: "queued-1", Data: []byte{255}}
	if err := s.Put(t.Context(), unreadable, store.Any); err != nil {
		t.Fatal(err)
	}
	var event events.SQSEvent
	for _, id := range []string{"delivered", "unreadable"} {
		event.Records = append(event.Records, events.SQSMessage{
			MessageId: id, ReceiptHandle: id, Body: `{"space": "a", "id": "` + id + `"}`,
			EventSourceARN: "arn:aws:sqs:us-east-1:123456789012:tarry-webhooks.fifo",
		})
	}
	h := handler.Handlers{Engine: engine.New(engine.Config{Store: s, Logger: log})}
	got, err := h.Later(t.Context(), event)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]events.SQSBatchItemFailure{{ItemIdentifier: "unreadable"}}, got.BatchItemFailures); diff != "" {
		t.Errorf("failures (-want +got):\n%s", diff)
	}
}
