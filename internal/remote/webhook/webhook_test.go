package webhook_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/remote/webhook"
)

func send(ctx context.Context, receiver http.HandlerFunc) error {
	server := httptest.NewServer(receiver)
	defer server.Close()
	sender := webhook.New(func(context.Context, string) (string, error) { return "hush", nil })
	return sender.Send(ctx, agent.HTTP{URL: server.URL + "/hush", BearerSecret: "KEY"}, "ntf_1", []byte("{}"))
}

func TestOnlyA2xxIsADeliveryAndNothingIsSentTwice(t *testing.T) {
	for status, delivered := range map[int]bool{200: true, 204: true, 307: false, 410: false, 503: false} {
		var posts atomic.Int32
		err := send(t.Context(), func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "Bearer hush" {
				posts.Add(1)
			}
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "hush", status)
		})
		if (err == nil) != delivered || posts.Load() != 1 || err != nil && strings.Contains(err.Error(), "hush") {
			t.Errorf("status %d: %v after %d posts", status, err, posts.Load())
		}
	}
}

func TestASilentReceiverGivesTheContextsError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := send(ctx, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
