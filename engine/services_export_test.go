package engine

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/service"
	"github.com/tarry-run/tarry/engine/ledger"
)

// Serve calls a capability as a package of the agent would.
func (e *Engine) Serve(ctx context.Context, c Caller, ref Ref, a *agent.Agent, key, capability, args string) (any, error) {
	s, err := e.sessions.Find(ctx, c, ref.Session)
	if err != nil {
		return nil, err
	}
	return e.services.Serve(ctx, service.Request{Session: s, Journal: s.Journal(cmp.Or(ref.Branch, "main")), Agent: a, Key: key}, capability, json.RawMessage(args))
}

// Recall returns the blocks that memory gives a session's next step.
func (e *Engine) Recall(ctx context.Context, c Caller, id string, a *agent.Agent) ([]ledger.Block, error) {
	s, err := e.sessions.Find(ctx, c, id)
	if err != nil {
		return nil, err
	}
	return e.services.MemoryBlocks(ctx, s, a)
}
