// Package strict pairs each provider with a loopback service that refuses what
// the real one does, for tests that hold all of them to one rule.
package strict

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/anthropic"
	"github.com/tarry-run/tarry/internal/provider/anthropic/anthropictest"
	"github.com/tarry-run/tarry/internal/provider/bedrock"
	"github.com/tarry-run/tarry/internal/provider/bedrock/bedrocktest"
	"github.com/tarry-run/tarry/internal/provider/openai"
	"github.com/tarry-run/tarry/internal/provider/openai/openaitest"
	"github.com/tarry-run/tarry/internal/provider/providertest"
)

// A Model is one family of models behind one provider.
type Model struct {
	Provider, Name string
	Wire           providertest.Wire

	path string
	impl model.Provider
	url  func() string
}

// Models has each family that has rules of its own. Those on Bedrock need dummy
// AWS credentials in the environment.
var Models = []Model{
	newModel("anthropic", "claude-sonnet-5-5", "", anthropic.Provider(), anthropictest.Wire{}),
	newModel("openai", "gpt-5", "/v1", openai.Responses(), openaitest.Responses{}),
	newModel("openai-compatible", "qwen3", "/v1", openai.Compatible(), openaitest.Chat{}),
	onBedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
	onBedrock("us.amazon.nova-pro-v1:0"),
	onBedrock("us.meta.llama3-3-70b-instruct-v1:0"),
	onBedrock("mistral.mistral-large-2407-v1:0"),
}

func onBedrock(name string) Model {
	return newModel("bedrock", name, "", bedrock.Provider(), bedrocktest.Wire{})
}

func newModel(provider, name, path string, impl model.Provider, wire providertest.Wire) Model {
	judge := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the wire refuses a part of one
		if p, err := wire.Read(r, body); err != nil {
			wire.Refuse(w, err.Error())
		} else {
			wire.Play(w, p, providertest.Step{Text: "Fine."})
		}
	}
	url := sync.OnceValue(func() string { return httptest.NewServer(http.HandlerFunc(judge)).URL })
	return Model{Provider: provider, Name: name, Wire: wire, path: path, impl: impl, url: url}
}

// Config leads the provider to a server of m's Wire at url.
func (m Model) Config(url string) model.Config {
	return model.Config{Provider: m.Provider, Name: m.Name, BaseURL: url + m.path}
}

// Complete calls m's provider.
func (m Model) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	return m.impl.Complete(ctx, req)
}

// Check returns the service's refusal of req, if any. Its server lasts as long as
// the process.
func (m Model) Check(ctx context.Context, req model.Request) error {
	req.Model, req.APIKey, req.Stream = m.Config(m.url()), providertest.Key, nil
	_, err := m.Complete(ctx, req)
	return err
}
