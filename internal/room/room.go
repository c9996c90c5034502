// Package room bounds how many large results a process holds at once. A call takes
// a place when its result turns out to be large, and keeps it until that is stored.
//
// The wait for a place is no fault of the tool's, so the call's clock stops for it.
package room

import (
	"context"
	"io"
	"sync"
	"time"
)

const (
	// Small is the size up to which a result needs no place.
	Small = 256 << 10
	// places is low because a result is copied several times on its way to the store.
	places = 2
)

// Room is ready for use as its zero value, by many goroutines.
type Room struct {
	once  sync.Once
	taken chan struct{}
}

// ticket is one call's claim on a Room.
type ticket struct {
	room *Room
	// left ends when the call does, and gives its place back.
	left context.Context
	// held is a lock, around has.
	held chan struct{}
	has  bool
}

type (
	ticketKey struct{}
	clockKey  struct{}
)

// Enter returns the context of a call that may Take a place, which leave gives back.
func (r *Room) Enter(ctx context.Context) (_ context.Context, leave func()) {
	r.once.Do(func() { r.taken = make(chan struct{}, places) })
	left, leave := context.WithCancel(context.Background())
	return context.WithValue(ctx, ticketKey{}, &ticket{room: r, left: left, held: make(chan struct{}, 1)}), leave
}

// Take returns when ctx's call has a place, or at once if ctx is not a call's.
func Take(ctx context.Context) error {
	t, ok := ctx.Value(ticketKey{}).(*ticket)
	if !ok {
		return nil
	}
	select {
	case t.held <- struct{}{}:
		defer func() { <-t.held }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if t.has {
		return nil
	}
	defer Pause(ctx)()
	select {
	case t.room.taken <- struct{}{}:
		t.has = true
		context.AfterFunc(t.left, func() { <-t.room.taken })
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Body returns a body that takes a place before more than Small bytes are read.
func Body(ctx context.Context, body io.ReadCloser) io.ReadCloser {
	return &metered{ReadCloser: body, take: sync.OnceValue(func() error { return Take(ctx) })}
}

type metered struct {
	io.ReadCloser
	take func() error
	read int
}

func (m *metered) Read(p []byte) (int, error) {
	if m.read > Small {
		if err := m.take(); err != nil {
			return 0, err
		}
	}
	n, err := m.ReadCloser.Read(p)
	m.read += n
	return n, err
}

// clock is a timeout that can be stopped for a while.
type clock struct {
	mu     sync.Mutex
	timer  *time.Timer
	due    time.Time
	pauses int
	paused time.Time
}

// WithTimeout is context.WithTimeout, less the time spent in Pause. It sets no
// deadline, and context.Cause tells its end from a cancel.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &clock{due: time.Now().Add(timeout), timer: time.AfterFunc(timeout, func() { cancel(context.DeadlineExceeded) })}
	return context.WithValue(ctx, clockKey{}, c), func() {
		c.timer.Stop()
		cancel(nil)
	}
}

// Pause stops the clock of the innermost WithTimeout, if there is one, until resume.
func Pause(ctx context.Context) (resume func()) {
	c, ok := ctx.Value(clockKey{}).(*clock)
	if !ok {
		return func() {}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses++; c.pauses == 1 {
		c.paused = time.Now()
		c.timer.Stop()
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.pauses--; c.pauses == 0 && ctx.Err() == nil {
			c.due = c.due.Add(time.Since(c.paused))
			c.timer.Reset(time.Until(c.due))
		}
	}
}
