package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
)

const (
	listTimeout = 10 * time.Second
	// maxListed is the JSON size of the tools taken from one server.
	maxListed = 1 << 20
)

// pinMCPTools asks the agent's MCP servers for their tools. One that does not answer
// keeps those of the turn before, so that a blip costs no ledger reset, and a
// call to it gets the error.
func (w *worker) pinMCPTools(ctx context.Context, a *kernel.Admission) {
	servers := a.Agent.MCP
	lists, failures := make([][]agent.MCPTool, len(servers)), make([]error, len(servers))
	var listing sync.WaitGroup
	for i, server := range servers {
		listing.Go(func() { lists[i], failures[i] = w.listServer(ctx, server) })
	}
	listing.Wait()

	was := cmp.Or(w.state.Pinned, &journal.Pinned{})
	for i, err := range failures {
		if err != nil {
			a.Warnings = append(a.Warnings, fmt.Sprintf("MCP server %s did not list its tools: %.500v", servers[i].Name, err))
			lists[i] = slices.DeleteFunc(slices.Clone(was.Tools), func(t agent.MCPTool) bool { return t.Server != servers[i].Name })
		}
	}
	now := &journal.Pinned{Tools: slices.Concat(lists...)}
	if len(now.Tools) > 0 {
		data, _ := codec.Marshal(now.Tools) // listServer has encoded them
		now.Digest = ident.Derive(string(data))
	}
	if now.Digest != was.Digest {
		a.Pinned = now
		_, skipped := a.Agent.WithMCP(now.Tools)
		for _, err := range skipped {
			a.Warnings = append(a.Warnings, fmt.Sprintf("%.500v", err))
		}
	}
	a.Agent = w.Catalog.WithPinned(a.Agent, now)
}

// listServer returns the tools that agent.yaml takes from a server, by name.
func (w *worker) listServer(ctx context.Context, server agent.MCPServer) ([]agent.MCPTool, error) {
	if w.ListTools == nil {
		return nil, errors.New("this deployment was built without MCP")
	}
	tools, err := runGuarded(ctx, w, listTimeout, func(ctx context.Context) ([]agent.MCPTool, error) { return w.ListTools(ctx, server) })
	if err != nil {
		return nil, err
	}
	tools = slices.DeleteFunc(tools, func(t agent.MCPTool) bool { return server.Tools != nil && !slices.Contains(server.Tools, t.Name) })
	for i := range tools {
		tools[i].Server, tools[i].Description = server.Name, strings.ToValidUTF8(tools[i].Description, "\uFFFD")
	}
	slices.SortFunc(tools, func(a, b agent.MCPTool) int { return strings.Compare(a.Name, b.Name) })
	if data, err := codec.Marshal(tools); err != nil || len(data) > maxListed {
		return nil, cmp.Or(err, fmt.Errorf("they are over the limit of %d MiB; name those that you need under tools", maxListed>>20))
	}
	return tools, nil
}
