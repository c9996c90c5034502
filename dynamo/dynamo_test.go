package dynamo_test

import (
	"errors"
	"net/http"
	"syscall"
	"testing"

	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tarry-run/tarry/dynamo"
	"github.com/tarry-run/tarry/internal/aws/awstest"
	"github.com/tarry-run/tarry/internal/store"
	"github.com/tarry-run/tarry/internal/store/storetest"
)

func TestStore(t *testing.T) {
	storetest.Store(t, func(t *testing.T) store.Store { return awstest.New(t).Store(t) })
}

func TestCreateKeepsWhatExists(t *testing.T) {
	stack := awstest.New(t)
	stack.Config.Region = "eu-west-1"
	s := stack.Store(t)
	check(t, s.Append(t.Context(), "j", store.Commit{}))
	check(t, s.PutBlob(t.Context(), "b", nil))

	s = stack.Store(t)
	_, err := s.Last(t.Context(), "j", store.End)
	check(t, err)
	_, err = s.GetBlob(t.Context(), "b")
	check(t, err)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAMissingBucketIsNotAMissingBlob(t *testing.T) {
	stack := awstest.New(t)
	_, err := dynamo.New(stack.Config, stack.Name, stack.Name).GetBlob(t.Context(), "b")
	if err == nil || errors.Is(err, store.ErrNotFound) {
		t.Errorf("got %v, want an error about the bucket", err)
	}
}

func TestAWriteWhoseReplyIsLostSucceeds(t *testing.T) {
	ctx, stack := t.Context(), awstest.New(t)
	stack.Store(t)
	direct, sent := stack.Config.HTTPClient, 0
	stack.Config.Retryer = retryAtOnce
	stack.Config.HTTPClient = smithyhttp.ClientDoFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := direct.Do(req)
		if sent++; err == nil && sent%2 == 1 {
			return nil, errors.Join(resp.Body.Close(), syscall.ECONNRESET)
		}
		return resp, err
	})
	s := dynamo.New(stack.Config, stack.Name, stack.Name)

	check(t, s.Append(ctx, "j", store.Commit{Seq: 1}))
	check(t, s.Put(ctx, store.Record{Version: "1"}, store.Absent))
	check(t, s.Put(ctx, store.Record{Version: "2"}, "1"))
	check(t, s.Delete(ctx, store.Key{}, "2"))
	if sent != 8 {
		t.Errorf("four writes took %d requests, want two each", sent)
	}
	if err := s.Append(ctx, "j", store.Commit{Seq: 1}); !errors.Is(err, store.ErrConflict) {
		t.Errorf("another writer's append gave %v, want a conflict", err)
	}
}
