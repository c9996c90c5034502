package gate

import (
	"sync"
	"time"
)

// fresh is how long a process goes by what it last read of a setting.
const fresh = time.Second

// recent remembers reads for a moment, so that a busy process makes each once a second.
type recent[T any] struct {
	mu     sync.Mutex
	since  time.Time
	values map[string]T
}

func (r *recent[T]) get(key string, read func() (T, error)) (T, error) {
	r.mu.Lock()
	values := r.current()
	value, ok := values[key]
	r.mu.Unlock()
	if ok {
		return value, nil
	}
	value, err := read()
	if err == nil {
		r.mu.Lock()
		values[key] = value // a slow read lands in a map that nobody looks at any more
		r.mu.Unlock()
	}
	return value, err
}

// peek returns what is remembered, or the zero value.
func (r *recent[T]) peek(key string) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current()[key]
}

func (r *recent[T]) set(key string, value T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current()[key] = value
}

// current returns the values that are still fresh. The caller holds mu.
func (r *recent[T]) current() map[string]T {
	now := time.Now().Round(0) // the monotonic clock may stand still in a frozen Lambda
	if age := now.Sub(r.since); age >= fresh || age < 0 {
		r.since, r.values = now, map[string]T{}
	}
	return r.values
}

func (r *recent[T]) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.since = time.Time{}
}
