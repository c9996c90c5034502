// Package workload is Tarry's side of the benchmark: its agents, turns, model and tool.
package workload

import (
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
)

// A turn is a message, one call of a tool with its result, and an answer.
const (
	messageSize = 200
	resultSize  = 2000
	AnswerSize  = 400
)

// PushAgents pushes "allow", whose call runs, and "ask", whose call waits.
func PushAgents(ctx context.Context, e *engine.Engine) error {
	for _, policy := range []string{"allow", "ask"} {
		definition := "model: {provider: instant, context_window: 200000}\ntools: [{name: lookup, go: true}]\npolicy: {default: " + policy + "}"
		if _, err := e.Push(ctx, policy, agent.Files{"agent.yaml": []byte(definition)}); err != nil {
			return err
		}
	}
	return nil
}

func hexWords(size int) string {
	text := make([]byte, 0, size+9)
	for len(text) < size {
		n := rand.Uint32()
		text = append(hex.AppendEncode(text, []byte{byte(n), byte(n >> 8), byte(n >> 16), byte(n >> 24)}), ' ')
	}
	return string(text[:size])
}

// Message returns a turn for the queue.
func Message(session, agent string) string {
	return fmt.Sprintf(`{"session_id": %q, "agent": %q, "input": %q}`, session, agent, hexWords(messageSize))
}

// Request returns a turn for the agent "allow".
func Request() engine.TurnRequest {
	return engine.TurnRequest{Input: strconv.AppendQuote(nil, hexWords(messageSize)), SessionFields: engine.SessionFields{Agent: "allow"}}
}

// Model answers at once.
type Model struct {
	// Comparing, which allows only one session, counts in Extended the requests
	// that begin with the whole of the last.
	Comparing bool
	last      model.Request
	Extended  int
}

// Options supplies the model and the tool.
func (w *Model) Options() []engine.Option {
	type lookup struct {
		Order string `json:"order"`
	}
	return []engine.Option{
		engine.WithProvider("instant", w),
		engine.WithTool(tool.New("lookup", func(context.Context, tool.Call, lookup) (string, error) { return hexWords(resultSize), nil })),
	}
}

// Complete implements model.Provider.
func (w *Model) Complete(_ context.Context, req model.Request) (model.Reply, error) {
	if n := len(w.last.Messages); w.Comparing {
		if n > 0 && n <= len(req.Messages) && reflect.DeepEqual([]any{req.System, req.Tools, req.Messages[:n]}, []any{w.last.System, w.last.Tools, w.last.Messages}) {
			w.Extended++
		}
		w.last = req
	}
	reply := model.Reply{Message: model.Message{Role: model.Assistant}, Stop: model.Finished}
	if req.Summary || req.Messages[len(req.Messages)-1].Role == model.Tool {
		reply.Message.Parts = model.TextParts(hexWords(AnswerSize))
	} else {
		reply.Message.Calls = []model.Call{{ID: fmt.Sprint("call_", len(req.Messages)), Name: "lookup", Input: `{"order":"17"}`}}
	}
	return reply, nil
}
