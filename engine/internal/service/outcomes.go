package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/tool"
)

// AwaitRepeat waits until something that a package sent may be sent again. It returns
// false if the verdict is final, or the package has not the time.
func AwaitRepeat(ctx context.Context, v kernel.Verdict) bool {
	left := time.Duration(math.MaxInt64)
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	if !v.RepeatsWithin(left) {
		return false
	}
	select {
	case <-time.After(v.Wait):
		return true
	case <-ctx.Done():
		return false
	}
}

// Writes holds those of one tool's writes over connections whose outcome is unknown. It
// is safe for many goroutines, and a nil one keeps nothing.
type Writes struct {
	mu      sync.Mutex
	unknown map[string]tool.Failure
}

// note takes the verdict on a request. A repeat under the same key that succeeds settles it.
func (w *Writes) note(key, connection string, v kernel.Verdict, err error) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if v.Outcome != kernel.Unknown {
		delete(w.unknown, key)
		return
	}
	doubt := tool.Failure{Err: fmt.Errorf("a write to connection %s: %s: %w", connection, v.Cause, tool.ErrOutcomeUnknown)}
	if f, ok := errors.AsType[*tool.Failure](err); ok {
		doubt.Status, doubt.RetryAfter = f.Status, f.RetryAfter
	}
	if w.unknown == nil {
		w.unknown = map[string]tool.Failure{}
	}
	w.unknown[key] = doubt
}

func (w *Writes) inDoubt(key string) bool {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	_, ok := w.unknown[key]
	return ok
}

// Doubt returns the failure of a tool that gave this result, or nil if no write is in doubt.
func (w *Writes) Doubt(result string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.unknown) == 0 {
		return nil
	}
	doubt := w.unknown[slices.Min(slices.Collect(maps.Keys(w.unknown)))]
	doubt.Body = result
	return &doubt
}
