package openai_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/openai"
)

// server is a model server on loopback that records what it is sent.
type server struct {
	url string

	mu       sync.Mutex
	requests []*http.Request
	bodies   []string
}

func serve(t *testing.T, respond func(w http.ResponseWriter, body string)) *server {
	t.Helper()
	s := &server{}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.requests, s.bodies = append(s.requests, r), append(s.bodies, string(body))
		s.mu.Unlock()
		respond(w, string(body))
	}))
	t.Cleanup(listener.Close)
	s.url = listener.URL + "/v1"
	return s
}

func replay(t *testing.T, response string) *server {
	t.Helper()
	return serve(t, func(w http.ResponseWriter, _ string) { _, _ = io.WriteString(w, response) })
}

// sent returns the latest request and its body, and how many there have been.
func (s *server) sent() (r *http.Request, body string, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if count = len(s.bodies); count == 0 {
		return nil, "", 0
	}
	return s.requests[count-1], s.bodies[count-1], count
}

func (s *server) request(messages ...model.Message) model.Request {
	return model.Request{
		Model:    model.Config{Name: "m", BaseURL: s.url, MaxOutputTokens: 50},
		Messages: append([]model.Message{say(model.User, "hi")}, messages...),
		Tools:    []model.ToolSpec{{Name: "look"}, {Name: "look_up"}, {Name: "pay"}},
	}
}

func complete(t *testing.T, req model.Request) model.Reply {
	t.Helper()
	reply, err := openai.Compatible().Complete(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func wantFailure(t *testing.T, req model.Request, kind model.ErrorKind, words string) *model.Error {
	t.Helper()
	reply, err := openai.Compatible().Complete(t.Context(), req)
	failure, ok := errors.AsType[*model.Error](err)
	if !ok || failure.Kind != kind || !strings.Contains(failure.Message, words) {
		t.Fatalf("got %+v, %#v; want an error of kind %d that says %q", reply, err, kind, words)
	}
	return failure
}

func say(role model.Role, text string) model.Message {
	return model.Message{Role: role, Parts: model.TextParts(text)}
}

const done = "data: [DONE]\n\n"

var (
	hello = delta(`"content":"Hello"`)
	end   = finish("stop") + done
)

func event(data string) string   { return "data: " + data + "\n\n" }
func delta(fields string) string { return event(`{"choices":[{"index":0,"delta":{` + fields + `}}]}`) }
func usage(fields string) string { return event(`{"choices":[],"usage":{` + fields + `}}`) }

func finish(reason string) string {
	return event(`{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`)
}
