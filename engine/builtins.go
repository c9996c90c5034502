package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/tool"
)

// runner carries out one call, on a goroutine of its own.
type runner func(context.Context) (tool.Result, error)

// builtin returns the runner of a built-in call that needs more than the state.
// The kernel performs the rest.
func (f frame) builtin(ctx context.Context, a *kernel.ToolRun) runner {
	c := serviceCall{session: f.state.Session, journal: f.name, agent: a.Rules.Agent, key: a.Call.ID}
	if run := f.services.builtinTool(c, a); run != nil {
		return run
	}
	switch a.Tool.Name {
	case builtin.ReadResult.Name:
		return typed(a, f.readResult)
	case builtin.SkillsList.Name, builtin.SkillsRead.Name: // never nested, so this is the worker's own goroutine
		k, err := f.openSkills(ctx, a.Rules.Agent, a.Ceiling)
		if err != nil {
			return failing(err)
		}
		return typed(a, k.call)
	}
	return failing(fmt.Errorf("this release has no code for the built-in tool %s", a.Tool.Name))
}

func failing(err error) runner {
	return func(context.Context) (tool.Result, error) { return tool.Result{}, err }
}

// typed decodes a call's arguments, which have passed its schema.
func typed[Args any](a *kernel.ToolRun, run func(context.Context, *kernel.ToolRun, Args) (string, error)) runner {
	return func(ctx context.Context) (r tool.Result, err error) {
		var args Args
		if err = json.Unmarshal(a.Call.Input, &args); err == nil {
			r.Content, err = run(ctx, a, args)
		}
		return r, err
	}
}

func (w *worker) readResult(ctx context.Context, a *kernel.ToolRun, args builtin.ReadResultArgs) (string, error) {
	seq := uint64(args.Result)
	result, err := journal.At[*journal.CallFinished](ctx, w.journals, w.name, seq)
	if errors.Is(err, journal.ErrNoEvent) {
		return "", fmt.Errorf("there is no result numbered %d", seq)
	}
	if err != nil {
		return "", hide(ctx, w.log, err)
	}
	return builtin.Page(result.Content, int(args.Offset), a.Limit, builtin.More(seq))
}

var errStore = errors.New("the store could not be reached; try again")

// hide logs a failure of the store, whose names and addresses are not for a model.
func hide(ctx context.Context, log *slog.Logger, err error) error {
	log.WarnContext(ctx, "a built-in tool failed", "error", err)
	return errStore
}
