//go:build linux

package main

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
)

// A turn is a message, one call of a tool with its result, and an answer.
const (
	messageSize = 200
	resultSize  = 2000
	answerSize  = 400
)

var caller = engine.Caller{Tenant: "default"}

// pushAgents pushes "allow", whose call runs, and "ask", whose call waits.
func pushAgents(ctx context.Context, e *engine.Engine) {
	for _, policy := range []string{"allow", "ask"} {
		definition := "model: {provider: instant, context_window: 200000}\ntools: [{name: lookup, go: true}]\npolicy: {default: " + policy + "}"
		must(e.Push(ctx, policy, agent.Files{"agent.yaml": []byte(definition)}))
	}
}

func hexWords(size int) string {
	text := make([]byte, 0, size+9)
	for len(text) < size {
		n := rand.Uint32()
		text = append(hex.AppendEncode(text, []byte{byte(n), byte(n >> 8), byte(n >> 16), byte(n >> 24)}), ' ')
	}
	return string(text[:size])
}

func turnMessage(session, agent string) string {
	return fmt.Sprintf(`{"session_id": %q, "agent": %q, "input": %q}`, session, agent, hexWords(messageSize))
}

func turnRequest() engine.TurnRequest {
	return engine.TurnRequest{Input: must(json.Marshal(hexWords(messageSize))), SessionFields: engine.SessionFields{Agent: "allow"}}
}

// workload is a model that answers at once, and its tool.
type workload struct {
	// comparing, which allows only one session, counts in extended the requests
	// that begin with the whole of the last.
	comparing bool
	last      model.Request
	extended  int
}

func (w *workload) options() []engine.Option {
	type lookup struct {
		Order string `json:"order"`
	}
	return []engine.Option{
		engine.WithProvider("instant", w),
		engine.WithTool(tool.New("lookup", func(context.Context, tool.Call, lookup) (string, error) { return hexWords(resultSize), nil })),
	}
}

func (w *workload) Complete(_ context.Context, req model.Request) (model.Reply, error) {
	if n := len(w.last.Messages); w.comparing {
		if n > 0 && n <= len(req.Messages) && reflect.DeepEqual([]any{req.System, req.Tools, req.Messages[:n]}, []any{w.last.System, w.last.Tools, w.last.Messages}) {
			w.extended++
		}
		w.last = req
	}
	reply := model.Reply{Message: model.Message{Role: model.Assistant}, Stop: model.Finished}
	if req.Summary || req.Messages[len(req.Messages)-1].Role == model.Tool {
		reply.Message.Parts = model.TextParts(hexWords(answerSize))
	} else {
		reply.Message.Calls = []model.Call{{ID: fmt.Sprint("call_", len(req.Messages)), Name: "lookup", Input: `{"order":"17"}`}}
	}
	return reply, nil
}
