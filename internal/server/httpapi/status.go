package httpapi

import (
	"context"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/server/apikey"
	"github.com/tarry-run/tarry/internal/server/pulse"
)

func (s *server) statusRoutes() {
	handle(s, apikey.Admin,
		route{id: "getStatus", pattern: "GET /v1/status", summary: "Tell when the sweep last succeeded"},
		func(ctx context.Context, _ engine.Caller, _ *struct{}) (pulse.Status, error) {
			return s.Pulse.Status(ctx)
		})
}
