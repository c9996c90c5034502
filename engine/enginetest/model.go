package enginetest

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/scripted"
	"github.com/tarry-run/tarry/engine/model"
)

// Script sets what the scripted model plays from here on, for every agent. The
// scenes are YAML, written like the list under model.script in agent.yaml. Until
// Script is called, each agent plays its own model.script, and one that has none
// echoes the user.
//
// The scripted model stands in for anthropic, bedrock, openai and
// openai-compatible too, so an agent can be tested as it is deployed. A provider
// given with engine.WithProvider is left as it is.
func (e *Engine) Script(scenes string) {
	e.t.Helper()
	definition := "model:\n  provider: scripted\n  script:\n    " + strings.ReplaceAll(scenes, "\n", "\n    ")
	a, err := agent.Load("script", agent.Files{"agent.yaml": []byte(definition)})
	e.check("read the script", err)
	e.model.mu.Lock()
	defer e.model.mu.Unlock()
	e.model.script = a.Model.Script
}

// Requests returns what the scripted model has been sent, oldest first, by every
// session and child. Requests to a provider of your own are not among them.
func (e *Engine) Requests() []model.Request {
	e.model.mu.Lock()
	defer e.model.mu.Unlock()
	return slices.Clone(e.model.requests)
}

// scriptedModel records requests, and passes them to the scripted provider.
type scriptedModel struct {
	mu       sync.Mutex
	script   json.RawMessage // if nil, the agent's own
	requests []model.Request
}

// options puts m in the place of every built-in provider.
func (m *scriptedModel) options() (options []engine.Option) {
	for _, name := range []string{"scripted", "anthropic", "bedrock", "openai", "openai-compatible"} {
		options = append(options, engine.WithProvider(name, m))
	}
	return options
}

func (m *scriptedModel) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	recorded := req
	recorded.Stream = nil // it is dead once the reply is in, and no func compares equal
	m.mu.Lock()
	m.requests = append(m.requests, recorded)
	if m.script != nil {
		req.Model.Script = m.script
	}
	m.mu.Unlock()
	return scripted.Provider().Complete(ctx, req)
}
