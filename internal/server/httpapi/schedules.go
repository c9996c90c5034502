package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/server/apikey"
)

type scheduleParams struct {
	SessionParams
	Name string `path:"name" doc:"The schedule's name."`
}

func (s *server) scheduleRoutes() {
	handle(s, apikey.Read,
		route{id: "listSchedules", pattern: "GET /v1/schedules", summary: "List the schedules of every session"},
		func(ctx context.Context, c engine.Caller, p *PageParams) (engine.List[engine.Schedule], error) {
			return s.Engine.Schedules(ctx, c, "", p.page())
		})

	handle(s, apikey.Read,
		route{id: "listSessionSchedules", pattern: "GET /v1/sessions/{id}/schedules", summary: "List a session's schedules"},
		func(ctx context.Context, c engine.Caller, p *sessionPage) (engine.List[engine.Schedule], error) {
			return s.Engine.Schedules(ctx, c, p.Session, p.page())
		})

	handle(s, apikey.Turns,
		route{id: "deleteSchedule", pattern: "DELETE /v1/sessions/{id}/schedules/{name}", summary: "Delete a schedule", status: http.StatusNoContent},
		func(ctx context.Context, c engine.Caller, p *scheduleParams) (func(huma.Context), error) {
			return noContent, s.Engine.DeleteSchedule(ctx, c, p.Session, p.Name)
		})
}
