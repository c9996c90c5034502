// Package sam_test holds template.yaml, the built functions and the samples in
// events/ to each other.
package sam_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/host/stack"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/server/apikey"
)

const root = "../.."

var caller = engine.Caller{Tenant: "default"}

// outcome is what a sample leaves behind: a turn in a session, or a dead letter
// whose reason mentions something.
type outcome struct{ session, deadLetter string }

// A sample's name starts with its function's.
var samples = map[string]outcome{
	"api-http":         {session: "from-http"},
	"api-rest":         {session: "from-rest"},
	"api-url":          {session: "from-url"},
	"approval-approve": {deadLetter: "apr_sample"},
	"approval-deny":    {deadLetter: "apr_sample"},
	"run":              {}, // its session does not exist
	"run-batch":        {},
	"sweep-alarm":      {}, // its timer does not exist
	"sweep-webhook":    {},
	"sweep":            {},
	"turn":             {session: "order-17"},
	"turn-eventbridge": {session: "from-eventbridge"},
	"turn-malformed":   {deadLetter: "inptu"},
	"turn-sns":         {session: "from-sns"},
}

type invoker func(t *testing.T, function string, event []byte) []byte

func TestEverySampleIsAnswered(t *testing.T) {
	s := open(t, stack.Config{DataDir: t.TempDir()})
	replay(t, s, func(t *testing.T, function string, event []byte) []byte {
		response, err := s.Invoke(t.Context(), function, event)
		check(t, err)
		return response
	})
}

// open returns a stack that asks for keys, and has the example agent.
func open(t *testing.T, c stack.Config) *stack.Stack {
	t.Helper()
	c.Auth, c.Logger = true, slog.New(slog.NewTextHandler(t.Output(), nil))
	s, err := stack.Open(t.Context(), c)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	files, err := agent.ReadDir(root + "/agents/support")
	check(t, err)
	_, err = s.Engine.Push(t.Context(), "support", files)
	check(t, err)
	return s
}

// replay gives every file in events/ to its function, which works on s's data.
func replay(t *testing.T, s *stack.Stack, invoke invoker) {
	files, err := filepath.Glob(root + "/events/*.json")
	if err != nil || len(files) != len(samples) {
		t.Fatalf("events/ has %d samples, and this test knows %d (%v)", len(files), len(samples), err)
	}
	key, _, err := apikey.New(s.Store).Create(t.Context(), apikey.Grant{Tenant: caller.Tenant, Scopes: []apikey.Scope{apikey.Turns}})
	check(t, err)
	dead := map[string]queue.Queue{"turn": s.Queues.TurnsDead, "approval": s.Queues.ApprovalsDead}

	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".json")
		t.Run(name, func(t *testing.T) {
			want, known := samples[name]
			if !known {
				t.Fatal("this test does not know what the sample should do")
			}
			event, err := os.ReadFile(file)
			check(t, err)
			function, _, _ := strings.Cut(name, "-")
			switch response := strings.TrimSpace(string(invoke(t, function, event))); {
			case function == "api":
				wantStatus(t, []byte(response), http.StatusUnauthorized)
				wantStatus(t, invoke(t, function, withKey(t, event, key)), http.StatusAccepted)
			case name == "sweep":
				if response != "null" {
					t.Errorf("got %s, want null", response)
				}
			default:
				if response != `{"batchItemFailures":[]}` {
					t.Errorf("got %s, want no failures", response)
				}
			}

			if want.session != "" {
				turns, err := s.Engine.Turns(t.Context(), caller, engine.Ref{Session: want.session}, engine.Page{})
				if err != nil || len(turns.Data) != 1 {
					t.Errorf("session %s has %v, %v, want one turn", want.session, turns.Data, err)
				}
			}
			if want.deadLetter != "" {
				if reason := take(t, dead[function]).Attributes["tarry-reason"]; !strings.Contains(reason, want.deadLetter) {
					t.Errorf("the dead letter's reason is %q, want %q in it", reason, want.deadLetter)
				}
			}
		})
	}
}

func withKey(t *testing.T, event []byte, key string) []byte {
	t.Helper()
	var fields map[string]any
	check(t, json.Unmarshal(event, &fields))
	fields["headers"].(map[string]any)["authorization"] = "Bearer " + key
	event, err := json.Marshal(fields)
	check(t, err)
	return event
}

func wantStatus(t *testing.T, payload []byte, want int) {
	t.Helper()
	var response events.APIGatewayProxyResponse
	if err := json.Unmarshal(payload, &response); err != nil || response.StatusCode != want {
		t.Errorf("got %s, want status %d", payload, want)
	}
}

// take removes the next message from q.
func take(t *testing.T, q queue.Queue) queue.Delivery {
	t.Helper()
	batch, err := q.Receive(t.Context(), 1, time.Minute, 10*time.Second)
	if len(batch) == 0 {
		t.Fatalf("the queue gave no message (%v)", err)
	}
	check(t, q.Delete(t.Context(), batch[0].Receipt))
	return batch[0]
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
