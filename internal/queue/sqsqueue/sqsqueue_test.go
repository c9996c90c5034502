package sqsqueue_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tarry-run/tarry/internal/aws/awstest"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/queue/sqsqueue"
	"github.com/tarry-run/tarry/internal/store/storetest"
)

func TestQueues(t *testing.T) {
	storetest.Queues(t, func(t *testing.T) queue.Set { return awstest.New(t).Queues(t) })
}

func TestOpenCreatesOnlyWhenAsked(t *testing.T) {
	ctx, stack := t.Context(), awstest.New(t)
	if _, err := sqsqueue.Open(ctx, stack.Config, stack.Name, false); err == nil || !strings.Contains(err.Error(), stack.Name+"-turns") {
		t.Fatalf("got %v, want an error that names the missing queue", err)
	}

	stack.Queues(t)
	found, err := sqsqueue.Open(ctx, stack.Config, stack.Name, false)
	if err != nil {
		t.Fatal(err)
	}
	turns, err := sqs.NewFromConfig(stack.Config).GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new(stack.Name + "-turns.fifo")})
	if err != nil {
		t.Fatal(err)
	}
	if err := sqsqueue.New(stack.Config, *turns.QueueUrl).Send(ctx, queue.Message{Group: "g", Body: "m"}); err != nil {
		t.Fatal(err)
	}
	if batch, err := found.Turns.Receive(ctx, 1, time.Minute, time.Minute); err != nil || len(batch) != 1 {
		t.Errorf("received %v, %v; want the message sent to the queue's URL", batch, err)
	}
}

func TestALongWaitIsSeveralPollsThatFitTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var polls []int
		idle := func(req *http.Request) (*http.Response, error) {
			var in struct{ WaitTimeSeconds int }
			err := json.NewDecoder(req.Body).Decode(&in)
			polls = append(polls, in.WaitTimeSeconds)
			time.Sleep(time.Duration(in.WaitTimeSeconds) * time.Second)
			resp := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}"))}
			return resp, errors.Join(err, req.Context().Err())
		}
		q := sqsqueue.New(aws.Config{
			Region:       "us-east-1",
			BaseEndpoint: new("http://127.0.0.1"),
			Credentials:  aws.AnonymousCredentials{},
			HTTPClient:   smithyhttp.ClientDoFunc(idle),
		}, "http://127.0.0.1/queue")
		if _, err := q.Receive(t.Context(), 1, time.Minute, 45*time.Second); err != nil || !slices.Equal(polls, []int{20, 20, 5}) {
			t.Errorf("polled for %v seconds and got %v, want [20 20 5]", polls, err)
		}
	})
}
