package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/strict"
)

// fakeModel is the provider named "fake", for tests that need to see what a
// model is shown. The others can use the scripted provider. It refuses what a
// real service would: the requests go through the real providers in turn.
type fakeModel struct {
	mu    sync.Mutex
	seen  []model.Request
	reply func(model.Request) model.Message
}

func (m *fakeModel) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	m.mu.Lock()
	m.seen = append(m.seen, req)
	reply, judge := m.reply, strict.Models[(len(m.seen)+len(req.Tools))%len(strict.Models)]
	m.mu.Unlock()
	if err := judge.Check(ctx, req); err != nil {
		return model.Reply{}, fmt.Errorf("%s: %w", judge.Name, err)
	}
	return model.Reply{Message: reply(req), Stop: model.Finished}, nil
}

func (m *fakeModel) answer(reply func(model.Request) model.Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reply = reply
}

// play gives these replies in every turn, and repeats the last if asked for more.
func (m *fakeModel) play(replies ...model.Message) {
	m.answer(func(req model.Request) model.Message {
		if req.Summary {
			return says("What has happened so far.")
		}
		step := 0
		for _, message := range req.Messages {
			switch {
			case message.Role == model.Assistant:
				step++
			case message.Role == model.User && !strings.HasPrefix(message.Text(), "<tarry-"): // not Tarry's own notes
				step = 0
			}
		}
		return replies[min(step, len(replies)-1)]
	})
}

func (m *fakeModel) requests() []model.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.seen)
}

// shown returns the messages of one role in the latest request.
func (m *fakeModel) shown(role model.Role) []model.Message {
	requests := m.requests()
	return slices.DeleteFunc(slices.Clone(requests[len(requests)-1].Messages), func(m model.Message) bool { return m.Role != role })
}

func texts(messages []model.Message) (all []string) {
	for _, m := range messages {
		all = append(all, m.Text())
	}
	return all
}

func says(text string) model.Message { return model.Message{Parts: model.TextParts(text)} }

func calls(calls ...model.Call) model.Message { return model.Message{Calls: calls} }

func call(name, input string) model.Call { return model.Call{Name: name, Input: input} }

// compatibleModel points an agent at the tool server's completions.
const compatibleModel = `model: {provider: openai-compatible, name: test, base_url: "$TOOLS"}`

const completions = "chat/completions"

// completion answers as an OpenAI-compatible server does.
func completion(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, `data: {"choices":[{"index":0,"delta":{"role":"assistant","content":%s},"finish_reason":"stop"}]}`+
			"\n\ndata: [DONE]\n\n", encode(text))
	}
}
