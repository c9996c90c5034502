// Package sqsqueue is the queues on SQS.
package sqsqueue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"github.com/tarry-run/tarry/internal/aws/awsconfig"
	"github.com/tarry-run/tarry/internal/queue"
)

const (
	// maxPoll is the longest that SQS lets one request wait.
	maxPoll = 20 * time.Second
	timeout = maxPoll + 10*time.Second
)

type sqsQueue struct {
	client *sqs.Client
	url    string
}

// New returns the queue at url, which is FIFO if that ends in ".fifo". It sends
// no request.
func New(cfg aws.Config, url string) queue.Queue {
	return sqsQueue{newClient(cfg), url}
}

func newClient(cfg aws.Config) *sqs.Client {
	return sqs.NewFromConfig(awsconfig.WithTimeout(cfg, timeout))
}

func (q sqsQueue) Send(ctx context.Context, m queue.Message) error {
	fifo := strings.HasSuffix(q.url, ".fifo")
	if err := m.Check(fifo); err != nil {
		return err
	}
	in := &sqs.SendMessageInput{QueueUrl: &q.url, MessageBody: &m.Body, DelaySeconds: seconds(m.Delay)}
	if fifo {
		// SQS drops a message whose id it has seen in the last five minutes,
		// even if the first is long deleted.
		in.MessageGroupId, in.MessageDeduplicationId = &m.Group, new(rand.Text())
	}
	if len(m.Attributes) > 0 {
		in.MessageAttributes = map[string]types.MessageAttributeValue{}
	}
	for name, value := range m.Attributes {
		in.MessageAttributes[name] = types.MessageAttributeValue{DataType: new("String"), StringValue: &value}
	}
	_, err := q.client.SendMessage(ctx, in)
	return q.failed("send to", err)
}

func (q sqsQueue) Receive(ctx context.Context, limit int, lease, wait time.Duration) ([]queue.Delivery, error) {
	if err := queue.CheckReceive(limit, lease); err != nil {
		return nil, err
	}
	deadline := time.Now().Add(wait)
	for {
		out, err := q.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
			QueueUrl:              &q.url,
			MaxNumberOfMessages:   int32(limit), //nolint:gosec // checked above
			VisibilityTimeout:     seconds(lease),
			WaitTimeSeconds:       seconds(min(time.Until(deadline), maxPoll)),
			MessageAttributeNames: []string{"All"},
			MessageSystemAttributeNames: []types.MessageSystemAttributeName{
				types.MessageSystemAttributeNameApproximateReceiveCount,
				types.MessageSystemAttributeNameMessageGroupId,
			},
		})
		if err != nil {
			return nil, q.failed("receive from", err)
		}
		if len(out.Messages) > 0 || !time.Now().Before(deadline) {
			return deliveries(out.Messages), nil
		}
	}
}

// seconds rounds a lease, a wait or a delay as SQS takes it.
func seconds(d time.Duration) int32 { return int32(queue.RoundLease(d).Seconds()) }

func deliveries(messages []types.Message) []queue.Delivery {
	batch := make([]queue.Delivery, len(messages))
	for i, m := range messages {
		d := &batch[i]
		d.ID, d.Receipt, d.Body = aws.ToString(m.MessageId), aws.ToString(m.ReceiptHandle), aws.ToString(m.Body)
		d.Group = m.Attributes[string(types.MessageSystemAttributeNameMessageGroupId)]
		d.Receives, _ = strconv.Atoi(m.Attributes[string(types.MessageSystemAttributeNameApproximateReceiveCount)])
		if len(m.MessageAttributes) > 0 {
			d.Attributes = map[string]string{}
		}
		for name, value := range m.MessageAttributes {
			d.Attributes[name] = aws.ToString(value.StringValue)
		}
	}
	return batch
}

func (q sqsQueue) Extend(ctx context.Context, receipt string, lease time.Duration) error {
	_, err := q.client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
		QueueUrl: &q.url, ReceiptHandle: &receipt, VisibilityTimeout: seconds(lease),
	})
	return q.failed("extend a lease on", err)
}

func (q sqsQueue) Delete(ctx context.Context, receipt string) error {
	_, err := q.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &q.url, ReceiptHandle: &receipt})
	return q.failed("delete from", err)
}

// failed names the action that err ended. It returns nil for nil.
func (q sqsQueue) failed(action string, err error) error {
	if err == nil {
		return nil
	}
	if isStale(err) {
		err = queue.ErrExpired
	}
	return fmt.Errorf("%s %s: %w", action, path.Base(q.url), err)
}

// isStale knows the three ways in which SQS refuses an old receipt.
func isStale(err error) bool {
	refusal, _ := errors.AsType[smithy.APIError](err)
	switch refusal.(type) {
	case nil:
		return false
	case *types.ReceiptHandleIsInvalid, *types.MessageNotInflight:
		return true
	}
	return strings.HasPrefix(refusal.ErrorCode(), "InvalidParameterValue") && strings.Contains(refusal.ErrorMessage(), "ReceiptHandle")
}
