package cli

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// gateway is API Gateway in front of a function with few slots. An invocation runs to
// its end whatever its client does, and a request that finds no slot gets a 500.
type gateway struct {
	// alive ends with the test, and with nothing else.
	alive    context.Context
	function string
	slots    chan struct{}
	refused  atomic.Int32
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	default:
		g.refused.Add(1)
		http.Error(w, `{"message": "Internal server error"}`, http.StatusInternalServerError)
		return
	}
	invocation := r.Clone(g.alive)
	invocation.RequestURI, invocation.URL.Scheme, invocation.URL.Host = "", "http", g.function
	answer, err := http.DefaultTransport.RoundTrip(invocation)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer answer.Body.Close()
	maps.Copy(w.Header(), answer.Header)
	w.WriteHeader(answer.StatusCode)
	_, _ = io.Copy(heedless{w}, answer.Body)
}

// heedless flushes each write, and never says that the client has left.
type heedless struct{ w http.ResponseWriter }

func (h heedless) Write(p []byte) (int, error) {
	_, _ = h.w.Write(p)
	_ = http.NewResponseController(h.w).Flush()
	return len(p), nil
}

func TestAChatLeavesNoStreamBehindAGatewayWithTenSlots(t *testing.T) {
	u := newUser(t)
	u.dev()
	g := &gateway{alive: t.Context(), function: strings.TrimPrefix(u.env["TARRY_URL"], "http://"), slots: make(chan struct{}, 10)}
	server := httptest.NewServer(g)
	t.Cleanup(server.Close)

	chat := u.start("chat s --agent support --url " + server.URL)
	for range 11 {
		chat.answer(messagePrompt, "Refund order 17")
		chat.answer(approvalPrompt, "no")
	}
	chat.await(messagePrompt)
	chat.exits(0)
	// The last answer may still be on its way out.
	if refused, held := g.refused.Load(), len(g.slots); refused > 0 || held > 1 {
		t.Errorf("%d requests found no slot, and %d slots are still held", refused, held)
	}
}
