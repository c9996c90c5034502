package journal

import (
	"slices"
	"sync"
)

// watchers lets a process hear of its own commits sooner than by polling.
// Commits from other processes are not announced, so nothing depends on it.
type watchers struct {
	mu sync.Mutex
	of map[Name][]chan struct{}
}

// Newer returns a state after s that this process has seen, if there is one.
// It need not be the head.
func (j *Journals) Newer(s *State) *State {
	if seen := j.cache.get(s.Name); seen != nil && seen.Seq > s.Seq {
		return seen
	}
	return nil
}

// Watch returns a channel that is closed when this process commits past s. Call
// stop when done with it.
func (j *Journals) Watch(s *State) (changed <-chan struct{}, stop func()) {
	w, c := &j.watch, make(chan struct{})
	w.mu.Lock()
	defer w.mu.Unlock()
	if j.Newer(s) != nil {
		close(c)
		return c, func() {}
	}
	if w.of == nil {
		w.of = map[Name][]chan struct{}{}
	}
	w.of[s.Name] = append(w.of[s.Name], c)
	return c, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.of[s.Name] = slices.DeleteFunc(w.of[s.Name], func(other chan struct{}) bool { return other == c })
		if len(w.of[s.Name]) == 0 {
			delete(w.of, s.Name)
		}
	}
}

func (w *watchers) announce(n Name) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.of[n] {
		close(c)
	}
	delete(w.of, n)
}
