package dynamo_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tarry-run/tarry/dynamo"
	"github.com/tarry-run/tarry/internal/store"
)

// These tests script DynamoDB's replies, for what an emulator does not show.

func retryAtOnce() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
	})
}

// silence is the reply of a server that never answers.
const silence = ""

// scripted returns a store whose requests get reply's answers, one at a time,
// and the list of those requests as "Operation {JSON}".
func scripted(reply func(request string) string) (*dynamo.Store, *[]string) {
	var mu sync.Mutex
	var requests []string
	do := func(req *http.Request) (*http.Response, error) {
		answer := "<ListBucketResult/>"
		if _, operation, ok := strings.Cut(req.Header.Get("X-Amz-Target"), "."); ok {
			body, err := io.ReadAll(req.Body)
			if err != nil {
				return nil, err
			}
			mu.Lock()
			requests = append(requests, operation+" "+string(body))
			answer = reply(requests[len(requests)-1])
			mu.Unlock()
		}
		if answer == silence {
			<-req.Context().Done()
			return nil, context.Cause(req.Context())
		}
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(answer))}, nil
	}
	return dynamo.New(aws.Config{
		Region:       "us-east-1",
		BaseEndpoint: new("http://127.0.0.1"),
		Credentials:  aws.AnonymousCredentials{},
		HTTPClient:   smithyhttp.ClientDoFunc(do),
		Retryer:      retryAtOnce,
	}, "table", "bucket"), &requests
}

// inTurn gives each reply once, and then the last for ever.
func inTurn(replies ...string) func(string) string {
	return func(string) string {
		reply := replies[0]
		if len(replies) > 1 {
			replies = replies[1:]
		}
		return reply
	}
}

func count(requests []string, part string) int {
	return len(slices.DeleteFunc(slices.Clone(requests), func(r string) bool { return !strings.Contains(r, part) }))
}

func commitKey(seq int) string { return fmt.Sprintf(`{"pk":{"S":"j#j"},"sk":{"S":"%016x"}}`, seq) }

func TestEachOperationIsOneRequest(t *testing.T) {
	ctx := t.Context()
	s, requests := scripted(inTurn(fmt.Sprintf(`{"Item":%[1]s,"Items":[%[1]s],"LastEvaluatedKey":%[1]s}`, commitKey(1))))
	_, getErr := s.Get(ctx, store.Key{})
	_, readErr := s.Read(ctx, "j", 0, 1)
	_, lastErr := s.Last(ctx, "j", store.End)
	check(t, errors.Join(getErr, readErr, lastErr,
		s.Append(ctx, "j", store.Commit{}),
		s.Put(ctx, store.Record{Version: "2"}, "1"),
		s.Delete(ctx, store.Key{}, "2")))
	if len(*requests) != 6 || count(*requests, `"ConsistentRead":true`) != 3 || count(*requests, "due_") != 0 {
		t.Errorf("want three consistent reads and three writes that touch no index, got:\n%s", strings.Join(*requests, "\n"))
	}
}

func TestWritesAreSpreadOverPartitions(t *testing.T) {
	s, requests := scripted(inTurn(`{}`))
	for i := range 200 {
		r := store.Record{Key: store.Key{Space: "s", ID: fmt.Sprint("order-", i)}, Version: "1", Due: time.Unix(1, 0)}
		check(t, s.Put(t.Context(), r, store.Absent))
	}
	for format, shards := range map[string]int{`"pk":{"S":"r%d#s"}`: 4, `"due_shard":{"S":"%d"}`: 8} {
		for shard := range shards {
			if part := fmt.Sprintf(format, shard); count(*requests, part) < 100/shards {
				t.Errorf("only %d of 200 writes have %s", count(*requests, part), part)
			}
		}
	}
}

func TestReadGoesOnAfterAShortPage(t *testing.T) {
	s, requests := scripted(inTurn(
		fmt.Sprintf(`{"Items":[%[1]s],"LastEvaluatedKey":%[1]s}`, commitKey(1)),
		fmt.Sprintf(`{"Items":[%s]}`, commitKey(2))))
	commits, err := s.Read(t.Context(), "j", 0, 10)
	check(t, err)
	if len(commits) != 2 || count(*requests, "ExclusiveStartKey") != 1 {
		t.Errorf("read %v with %v, want both pages", commits, *requests)
	}
}

func TestASilentServerIsAskedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, requests := scripted(inTurn(silence, `{}`))
		start := time.Now()
		check(t, s.Append(t.Context(), "j", store.Commit{}))
		if len(*requests) != 2 || time.Since(start) != 10*time.Second {
			t.Errorf("sent %d requests in %s, want a second after 10s", len(*requests), time.Since(start))
		}
	})
}

func TestPurgeResendsUnprocessedDeletes(t *testing.T) {
	unprocessed := fmt.Sprintf(`{"UnprocessedItems":{"table":[{"DeleteRequest":{"Key":%s}}]}}`, commitKey(2))
	purge := func(t *testing.T, batches func(string) string) ([]string, error) {
		s, requests := scripted(func(request string) string {
			switch {
			case strings.HasPrefix(request, "BatchWriteItem"):
				return batches(request)
			case strings.Contains(request, `"j#j"`):
				return fmt.Sprintf(`{"Items":[%s,%s,%s]}`, commitKey(1), commitKey(2), commitKey(3))
			}
			return `{}`
		})
		err := s.Purge(t.Context(), "j")
		return *requests, err
	}
	synctest.Test(t, func(t *testing.T) {
		requests, err := purge(t, inTurn(unprocessed, unprocessed, `{}`))
		check(t, err)
		if first, second := count(requests, `0001"`), count(requests, `0002"`); first != 1 || second != 3 {
			t.Errorf("the commits were deleted %d and %d times, want 1 and 3", first, second)
		}
		requests, err = purge(t, inTurn(unprocessed))
		if err == nil || !strings.Contains(err.Error(), "throttling") || count(requests, `0003"`) != 0 {
			t.Errorf("a purge that never gets through gave %v, and must keep the head: %v", err, requests)
		}
	})
}

func TestPurgeDeletesTheHeadLastAndAlone(t *testing.T) {
	journal := inTurn(
		fmt.Sprintf(`{"Items":[%s,%[2]s],"LastEvaluatedKey":%[2]s}`, commitKey(1), commitKey(2)),
		fmt.Sprintf(`{"Items":[%s,%[2]s],"LastEvaluatedKey":%[2]s}`, commitKey(3), commitKey(4)),
		`{}`)
	s, requests := scripted(func(request string) string {
		switch {
		case strings.HasPrefix(request, "BatchWriteItem"):
			return `{}`
		case strings.Contains(request, `"j#j"`):
			return journal(request)
		}
		return `{"Items":[{"pk":{"S":"r0#j"},"sk":{"S":"#record"}}]}`
	})
	check(t, s.Purge(t.Context(), "j"))
	last, deletes := (*requests)[len(*requests)-1], strings.Count(strings.Join(*requests, ""), "DeleteRequest")
	if strings.Count(last, "DeleteRequest") != 1 || !strings.Contains(last, `0004"`) || deletes != 8 {
		t.Errorf("want four records and three commits deleted, and then the head, got:\n%s", strings.Join(*requests, "\n"))
	}
}
