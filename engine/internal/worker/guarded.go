package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// grace is how long code that was told to stop has to say what it did.
const grace = 500 * time.Millisecond

// errPanic is what becomes of a panic in a user's code. Its value may hold
// anything, so it goes no further than the log.
var errPanic = errors.New("it panicked; the log has the stack")

var errInterrupted = errors.New("it was interrupted")

func interrupted(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) || errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return fmt.Errorf("%w at its timeout", errInterrupted)
	}
	return errInterrupted
}

// runGuarded runs code that the engine did not write. It returns by the timeout
// even if the code does not, and survives its panic.
func runGuarded[T any](ctx context.Context, w *worker, timeout time.Duration, run func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return runUntilDone(ctx, w, run)
}

// runUntilDone is runGuarded for a ctx that has its timeout already.
func runUntilDone[T any](ctx context.Context, w *worker, run func(context.Context) (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		o := outcome{err: errPanic}
		defer func() {
			if p := recover(); p != nil {
				w.log.ErrorContext(ctx, "panic", "value", fmt.Sprint(p), "stack", string(debug.Stack()))
			}
			done <- o
		}()
		o.value, o.err = run(ctx)
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
	}
	select {
	case o := <-done:
		return o.value, o.err
	case <-time.After(grace):
		var none T
		return none, interrupted(ctx)
	}
}
