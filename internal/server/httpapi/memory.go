package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/server/apikey"
)

// The owner is in the query, since a user or a project may have any name.
type memoryParams struct {
	Scope string `path:"scope" doc:"user, project or bot."`
	Owner string `query:"owner" doc:"The user, the project or the agent."`
}

func (s *server) memoryRoutes() {
	handle(s, apikey.Read,
		route{id: "getMemory", pattern: "GET /v1/memory/{scope}", summary: "Get what agents remember"},
		func(ctx context.Context, c engine.Caller, p *memoryParams) (engine.Memory, error) {
			return s.Engine.Memory(ctx, c, p.Scope, p.Owner)
		})

	handle(s, apikey.Turns,
		route{id: "deleteMemory", pattern: "DELETE /v1/memory/{scope}", summary: "Erase what agents remember", status: http.StatusNoContent},
		func(ctx context.Context, c engine.Caller, p *memoryParams) (func(huma.Context), error) {
			return noContent, s.Engine.DeleteMemory(ctx, c, p.Scope, p.Owner)
		})
}
