// Package extend adds a tool, a middleware and a provider to Tarry. Copy this
// folder to start a module of your own; docs/extending.md has the steps.
package extend

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/engine/turn"
)

// Options are shared by the local command and the run function.
func Options() []engine.Option {
	return []engine.Option{
		engine.WithTool(tool.New("count_words", countWords)),
		engine.WithMiddleware(turn.Middleware{Name: "redact-cards", Before: redactInput}),
		engine.WithProvider("parrot", model.ProviderFunc(parrot)),
	}
}

type passage struct {
	Text string `json:"text"`
}

func countWords(_ context.Context, _ tool.Call, in passage) (int, error) {
	return len(strings.Fields(in.Text)), nil
}

// parrot stands where a client of your model would. It has the words of the
// input counted, and then repeats them, which shows what a model gets to see.
func parrot(_ context.Context, req model.Request) (model.Reply, error) {
	var input, count string
	for _, m := range slices.Backward(req.Messages) {
		if m.Role == model.Tool {
			count = m.Text()
		} else if m.Role == model.User && !strings.HasPrefix(m.Text(), "<tarry-") { // Tarry's own notes
			input = m.Text()
			break
		}
	}
	reply := model.Reply{Stop: model.Finished, Message: model.Message{Role: model.Assistant}}
	if count != "" {
		reply.Message.Parts = model.TextParts("I heard " + count + " words: " + input)
		return reply, nil
	}
	arguments, err := json.Marshal(passage{input})
	reply.Message.Calls = []model.Call{{Name: "count_words", Input: string(arguments)}}
	return reply, err
}
