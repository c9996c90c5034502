package samlocal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/host/stack"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/server/apikey"
)

// outcome is what a sample leaves behind: a turn in a session, or a dead letter
// whose reason mentions something. note says why it leaves neither.
type outcome struct{ session, deadLetter, note string }

var outcomes = map[string]outcome{
	"api-http":         {session: "from-http"},
	"api-rest":         {session: "from-rest"},
	"api-root":         {note: "the console"},
	"api-url":          {session: "from-url"},
	"approval-approve": {deadLetter: "apr_sample"},
	"approval-deny":    {deadLetter: "apr_sample"},
	"run":              {note: "its session does not exist"},
	"run-batch":        {note: "its session does not exist"},
	"sweep":            {note: "nothing is due"},
	"sweep-alarm":      {note: "its timer does not exist"},
	"sweep-webhook":    {note: "its notification does not exist"},
	"turn":             {session: "order-17"},
	"turn-eventbridge": {session: "from-eventbridge"},
	"turn-malformed":   {deadLetter: "inptu"},
	"turn-sns":         {session: "from-sns"},
}

// Caller owns the samples' sessions.
var Caller = engine.Caller{Tenant: "default"}

// Sample is a file in events/.
type Sample struct {
	Name  string
	Event []byte
}

// Function returns the function that the sample is for, which starts its name.
func (s Sample) Function() string {
	function, _, _ := strings.Cut(s.Name, "-")
	return function
}

// Samples reads every file in dir, and refuses one that has no known outcome.
func Samples(dir string) (samples []Sample, _ error) {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		name, isJSON := strings.CutSuffix(file.Name(), ".json")
		if strings.HasPrefix(name, ".") {
			continue
		}
		if _, known := outcomes[name]; !known || !isJSON {
			err = errors.Join(err, fmt.Errorf("events/%s is not covered: say what it should do in tests/sam/samlocal/samples.go", file.Name()))
			continue
		}
		event, readErr := os.ReadFile(filepath.Join(dir, file.Name()))
		samples, err = append(samples, Sample{name, event}), errors.Join(err, readErr)
	}
	return samples, err
}

// Invoker runs a function on an event, and returns its response.
type Invoker func(ctx context.Context, function string, event []byte) ([]byte, error)

// Open returns a stack that asks for keys, and has the agent that the samples name.
func Open(ctx context.Context, root string, c stack.Config) (*stack.Stack, error) {
	files, err := agent.ReadDir(filepath.Join(root, "agents/support"))
	if err != nil {
		return nil, err
	}
	c.Auth = true
	s, err := stack.Open(ctx, c)
	if err != nil {
		return nil, err
	}
	if _, err := s.Engine.Push(ctx, "support", files); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Play gives the sample to its function, which works on the data of on. It says what came
// of that, and fails unless it is what should have.
func (s Sample) Play(ctx context.Context, on *stack.Stack, invoke Invoker) (string, error) {
	want := outcomes[s.Name]
	answered, err := s.answer(ctx, on, invoke)
	switch {
	case err != nil:
		return "", err
	case want.session != "":
		turns, err := on.Engine.Turns(ctx, Caller, engine.Ref{Session: want.session}, engine.Page{})
		if err == nil && len(turns.Data) != 1 {
			err = fmt.Errorf("session %s has %d turns, and should have one", want.session, len(turns.Data))
		}
		return answered + "; session " + want.session + " has its turn", err
	case want.deadLetter != "":
		letter, err := Take(ctx, map[string]queue.Queue{"turn": on.Queues.TurnsDead, "approval": on.Queues.ApprovalsDead}[s.Function()])
		reason := letter.Attributes["tarry-reason"]
		if err == nil && !strings.Contains(reason, want.deadLetter) {
			err = fmt.Errorf("the dead letter's reason is %q, and should mention %q", reason, want.deadLetter)
		}
		return answered + "; a dead letter: " + reason, err
	}
	return answered + "; " + want.note, nil
}

func (s Sample) answer(ctx context.Context, on *stack.Stack, invoke Invoker) (string, error) {
	var fields map[string]any
	if err := json.Unmarshal(s.Event, &fields); err != nil {
		return "", fmt.Errorf("read the event: %w", err)
	}
	response, err := invoke(ctx, s.Function(), s.Event)
	if err != nil {
		return "", err
	}
	headers, isRequest := fields["headers"].(map[string]any)
	switch {
	case fields["Records"] != nil:
		return "acknowledged", wantJSON(response, `{"batchItemFailures":[]}`)
	case !isRequest:
		return "done", wantJSON(response, "null")
	case outcomes[s.Name].session == "":
		return "200", WantStatus(response, http.StatusOK)
	}
	if err := WantStatus(response, http.StatusUnauthorized); err != nil {
		return "", err
	}
	key, _, err := apikey.New(on.Store).Create(ctx, apikey.Grant{Tenant: Caller.Tenant, Scopes: []apikey.Scope{apikey.Turns}})
	if err != nil {
		return "", err
	}
	headers["authorization"] = "Bearer " + key
	event, _ := json.Marshal(fields) // it was decoded from JSON
	if response, err = invoke(ctx, s.Function(), event); err != nil {
		return "", err
	}
	return "401, then 202 with a key", WantStatus(response, http.StatusAccepted)
}

func wantJSON(response []byte, want string) error {
	var compact bytes.Buffer
	if json.Compact(&compact, response) != nil || compact.String() != want {
		return fmt.Errorf("it answered %.500s, and should have answered %s", bytes.TrimSpace(response), want)
	}
	return nil
}

// WantStatus checks an answer of the api function, or the prelude of a streamed one.
func WantStatus(response []byte, want int) error {
	head, _, _ := bytes.Cut(response, make([]byte, 8))
	var answer events.APIGatewayProxyResponse
	if json.Unmarshal(head, &answer) != nil || answer.StatusCode != want {
		return fmt.Errorf("it answered %.500q, and should have answered with status %d", response, want)
	}
	return nil
}

// Take removes the next message from q.
func Take(ctx context.Context, q queue.Queue) (queue.Delivery, error) {
	batch, err := q.Receive(ctx, 1, time.Minute, 10*time.Second)
	if len(batch) == 0 {
		return queue.Delivery{}, errors.Join(errors.New("the queue gave no message"), err)
	}
	return batch[0], q.Delete(ctx, batch[0].Receipt)
}
