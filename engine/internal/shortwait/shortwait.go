// Package shortwait lets a test deployment, in which nothing runs in the background,
// pass over the first few retries of a model or a tool as if they took no waiting.
package shortwait

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/internal/store"
)

const (
	// longest is the longest wait that is short.
	longest = 10 * time.Second
	// maxTimers is more than a test has due at once.
	maxTimers = 100_000
)

// retryTimer matches the timers that effects set, which are named for their events.
var retryTimer = regexp.MustCompile(`^chore/\d+$`)

// SitOut sleeps until the next retry, if that is a short wait away, and gives its alarm
// to ring. It reports whether there was one.
func SitOut(ctx context.Context, s store.Store, ring func(ctx context.Context, body string) error) (bool, error) {
	keys, err := s.Due(ctx, time.Now().Add(longest+time.Millisecond), maxTimers)
	i := slices.IndexFunc(keys, func(key store.Key) bool { return retryTimer.MatchString(key.ID) })
	if err != nil || i < 0 {
		return false, err
	}
	r, err := s.Get(ctx, keys[i])
	if err != nil {
		return false, err
	}
	time.Sleep(time.Until(r.Due))
	body, err := json.Marshal(records.Alarm{Space: r.Space, ID: r.ID, Due: r.Due})
	if err != nil {
		return false, err
	}
	return true, ring(ctx, string(body))
}
