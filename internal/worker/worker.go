// Package worker equips an engine to run turns. It is the one importer of the
// model providers, whose SDKs the other functions do without.
package worker

import (
	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/anthropic"
	"github.com/tarry-run/tarry/internal/bedrock"
	"github.com/tarry-run/tarry/internal/connection"
	"github.com/tarry-run/tarry/internal/httptool"
	"github.com/tarry-run/tarry/internal/openai"
)

// NewEngine returns an engine with the built-in providers and remote tools,
// which opts may replace. It needs c.Secret, and sets c.Remote and c.Fetch.
func NewEngine(c engine.Config, opts ...engine.Option) *engine.Engine {
	c.Remote = httptool.New(c.Secret).Run
	c.Fetch = connection.New(c.Secret).Fetch
	builtin := []engine.Option{
		engine.WithProvider("anthropic", anthropic.Provider()),
		engine.WithProvider("bedrock", bedrock.Provider()),
		engine.WithProvider("openai", openai.Responses()),
		engine.WithProvider("openai-compatible", openai.Compatible()),
	}
	return engine.New(c, append(builtin, opts...)...)
}
