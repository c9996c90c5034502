package e2e_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// toolServer is everything that a deployment calls out to. It records each
// request, and answers /NAME with "NAME: BODY" unless it is told otherwise.
type toolServer struct {
	url string

	mu       sync.Mutex
	requests map[string][]toolRequest
	handlers map[string]http.HandlerFunc
	gates    map[string]chan struct{}
}

type toolRequest struct {
	header http.Header
	body   string
}

func newToolServer(t *testing.T) *toolServer {
	s := &toolServer{requests: map[string][]toolRequest{}, handlers: map[string]http.HandlerFunc{}, gates: map[string]chan struct{}{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *toolServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	name := r.URL.Path[1:]
	s.mu.Lock()
	s.requests[name] = append(s.requests[name], toolRequest{r.Header, string(body)})
	handle, gate := s.handlers[name], s.gates[name]
	s.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-r.Context().Done():
			return
		}
	}
	if handle != nil {
		handle(w, r)
		return
	}
	_, _ = io.WriteString(w, name+": "+string(body))
}

func (s *toolServer) handle(name string, h http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[name] = h
}

func (s *toolServer) reply(name, body string) {
	s.handle(name, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
}

// hold keeps a tool's calls unanswered until release.
func (s *toolServer) hold(name string) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	gate := make(chan struct{})
	s.gates[name] = gate
	return func() { close(gate) }
}

func (s *toolServer) calls(name string) []toolRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests[name])
}

// awaitCalls returns once a tool has been called n times or more.
func (w *world) awaitCalls(name string, n int) {
	w.Helper()
	w.eventually("a call of "+name, func() bool { return len(w.tools.calls(name)) >= n })
}

// ran checks that a tool has had exactly these calls, in order.
func (w *world) ran(name string, inputs ...string) {
	w.Helper()
	var got []string
	for _, call := range w.tools.calls(name) {
		got = append(got, call.body)
	}
	equal(w, "the calls of "+name, got, inputs)
}
