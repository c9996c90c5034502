package sam_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"go.yaml.in/yaml/v3"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/server/apikey"
	"github.com/tarry-run/tarry/tests/sam/samlocal"
)

// API Gateway answers 500 or 502 if the function's format is not its integration's.
func TestTheAPIFunctionAndItsEventsAgreeOnStreaming(t *testing.T) {
	var tpl struct {
		Resources map[string]struct {
			Properties struct {
				Events map[string]struct {
					Properties map[string]any `yaml:"Properties"`
				} `yaml:"Events"`
			} `yaml:"Properties"`
		} `yaml:"Resources"`
	}
	data, err := os.ReadFile(root + "/template.yaml")
	check(t, err)
	check(t, yaml.Unmarshal(data, &tpl))
	want := readTemplate(t).Resources["ApiFunction"].Properties.Environment.Variables["TARRY_TRANSFER_MODE"]
	all := tpl.Resources["ApiFunction"].Properties.Events
	if want != "RESPONSE_STREAM" || len(all) == 0 {
		t.Fatalf("the function has the mode %q and %d events", want, len(all))
	}
	for name, event := range all {
		if got := event.Properties["ResponseTransferMode"]; got != want {
			t.Errorf("event %s has the mode %v, want %s", name, got, want)
		}
	}
}

// prelude reads the start of a streamed answer as API Gateway does: JSON, then
// eight zero bytes, within 16 KB.
func prelude(t *testing.T, r *bufio.Reader) []byte {
	t.Helper()
	head, err := r.ReadBytes(0)
	rest, _ := r.Peek(7)
	if err != nil || len(head) > 16000 || string(rest) != strings.Repeat("\x00", 7) {
		t.Fatalf("the answer starts %q %q (%v), want a prelude", head, rest, err)
	}
	_, err = r.Discard(7)
	check(t, err)
	return head[:len(head)-1]
}

// The emulator holds an answer until it ends, so this plays Lambda's Runtime API.
func TestTheBuiltFunctionSendsAnEventWhileItsInvocationIsOpen(t *testing.T) {
	s, bootstrap, variables := deployed(t, "ApiFunction")
	variables["TARRY_CORS_ORIGINS"] = "http://localhost:3000" // a parameter
	key, _, err := apikey.New(s.Store).Create(t.Context(), apikey.Grant{Tenant: caller.Tenant, Scopes: []apikey.Scope{apikey.Read}})
	check(t, err)
	_, err = s.Engine.CreateSession(t.Context(), caller, engine.SessionRequest{ID: "live", SessionFields: engine.SessionFields{Agent: "support"}})
	check(t, err)

	invocations := make(chan events.APIGatewayProxyRequest, 1)
	invocations <- events.APIGatewayProxyRequest{
		HTTPMethod: http.MethodGet, Path: "/v1/sessions/live/events",
		Headers: map[string]string{"accept": "text/event-stream", "authorization": "Bearer " + key, "origin": "http://localhost:3000"},
	}
	received, sent := io.Pipe()
	defer received.Close()
	runtime := http.NewServeMux()
	runtime.HandleFunc("GET /2018-06-01/runtime/invocation/next", func(w http.ResponseWriter, r *http.Request) {
		select {
		case event := <-invocations:
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", fmt.Sprint(time.Now().Add(2*time.Minute).UnixMilli()))
			_ = json.NewEncoder(w).Encode(event) // the function exits if this fails
		case <-r.Context().Done():
		}
	})
	runtime.HandleFunc("POST /2018-06-01/runtime/invocation/1/response", func(w http.ResponseWriter, r *http.Request) {
		_, err := io.Copy(sent, r.Body)
		sent.CloseWithError(err)
		w.WriteHeader(http.StatusAccepted)
	})
	server := httptest.NewServer(runtime)
	t.Cleanup(server.Close)

	function := exec.CommandContext(t.Context(), bootstrap)
	variables["AWS_LAMBDA_RUNTIME_API"] = server.Listener.Addr().String()
	function.Env, function.Stderr = samlocal.Environ(variables), t.Output()
	check(t, function.Start())
	exited := make(chan struct{})
	go func() {
		sent.CloseWithError(function.Wait())
		close(exited)
	}()
	t.Cleanup(func() { <-exited })

	body := bufio.NewReader(received)
	head := prelude(t, body)
	if check(t, samlocal.WantStatus(head, http.StatusOK)); !strings.Contains(string(head), `"Content-Type":["text/event-stream"]`) ||
		!strings.Contains(string(head), `"Access-Control-Allow-Origin":["http://localhost:3000"]`) {
		t.Errorf("the prelude is %s", head)
	}
	_, err = s.Engine.Send(t.Context(), caller, engine.Ref{Session: "live"}, engine.TurnRequest{Input: []byte(`"Hello"`)})
	check(t, err)
	take(t, s.Queues.Runs)
	for line := ""; line != "event: turn.queued\n"; {
		line, err = body.ReadString('\n')
		check(t, err)
	}
	// Had the event come with the invocation's end, the session's would not follow.
	check(t, s.Engine.DeleteSession(t.Context(), caller, "live"))
	rest, err := io.ReadAll(body)
	if check(t, err); !strings.Contains(string(rest), "event: turn.cancelled\n") {
		t.Errorf("the stream ended with %s", rest)
	}
}
