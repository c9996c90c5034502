// Package equip gives an engine what it needs to run turns. It is the one importer of the
// model providers, MCP and Lambda tools, whose SDKs the other functions do without.
package equip

import (
	"context"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/provider/anthropic"
	"github.com/tarry-run/tarry/internal/provider/bedrock"
	"github.com/tarry-run/tarry/internal/provider/openai"
	"github.com/tarry-run/tarry/internal/remote/connection"
	"github.com/tarry-run/tarry/internal/remote/httptool"
	"github.com/tarry-run/tarry/internal/remote/lambdatool"
	"github.com/tarry-run/tarry/internal/remote/mcp"
	"github.com/tarry-run/tarry/internal/remote/webhook"
)

// Engine returns an engine with the built-in providers and remote tools,
// which opts may replace. It needs c.Secret, and sets c.Remote, c.ListTools,
// c.Fetch and c.Webhook.
func Engine(c engine.Config, opts ...engine.Option) *engine.Engine {
	web, functions, servers := httptool.New(c.Secret), new(lambdatool.Client), mcp.New(c.Secret)
	c.Remote = func(ctx context.Context, t *agent.Tool, call tool.Call) (tool.Result, error) {
		switch {
		case t.MCP != nil:
			return servers.Run(ctx, t, call)
		case t.Lambda != nil:
			return functions.Run(ctx, t, call)
		}
		return web.Run(ctx, t, call)
	}
	c.ListTools = servers.ListTools
	c.Webhook = webhook.New(c.Secret).Send
	c.Fetch = connection.New(c.Secret).Fetch
	builtin := []engine.Option{
		engine.WithProvider("anthropic", anthropic.Provider()),
		engine.WithProvider("bedrock", bedrock.Provider()),
		engine.WithProvider("openai", openai.Responses()),
		engine.WithProvider("openai-compatible", openai.Compatible()),
	}
	return engine.New(c, append(builtin, opts...)...)
}
