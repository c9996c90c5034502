package httpapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/server/apikey"
)

type sessionPage struct {
	SessionParams
	PageParams
}

type mergeParams struct {
	SessionParams
	Name string `path:"name" doc:"The branch to merge."`
}

type mergeRequest struct {
	Into string `json:"into,omitempty" doc:"Default: main."`
}

func (s *server) branchRoutes() {
	handle(s, apikey.Read,
		route{id: "listBranches", pattern: "GET /v1/sessions/{id}/branches", summary: "List branches"},
		func(ctx context.Context, c engine.Caller, p *sessionPage) (engine.List[engine.Branch], error) {
			return s.Engine.Branches(ctx, c, p.Session, p.page())
		})

	handleBody(s, apikey.Turns,
		route{id: "forkBranch", pattern: "POST /v1/sessions/{id}/branches", summary: "Fork a branch", status: http.StatusCreated},
		func(ctx context.Context, c engine.Caller, p *BranchParams, req engine.ForkRequest) (engine.Branch, error) {
			req.From = cmp.Or(req.From, p.ref().Branch)
			return s.Engine.Fork(ctx, c, p.Session, req)
		})

	handleBody(s, apikey.Turns,
		route{id: "mergeBranch", pattern: "POST /v1/sessions/{id}/branches/{name}/merge", summary: "Merge a branch"},
		func(ctx context.Context, c engine.Caller, p *mergeParams, req mergeRequest) (engine.Branch, error) {
			return s.Engine.Merge(ctx, c, engine.Ref{Session: p.Session, Branch: p.Name}, req.Into)
		})

	handle(s, apikey.Turns,
		route{id: "restoreWindow", pattern: "POST /v1/sessions/{id}/restore", summary: "Restore messages that the model's window has lost"},
		func(ctx context.Context, c engine.Caller, p *BranchParams) (engine.Restoration, error) {
			return s.Engine.Restore(ctx, c, p.ref())
		})
}
