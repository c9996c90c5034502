package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/internal/retry"
	"github.com/tarry-run/tarry/engine/internal/service"
	"github.com/tarry-run/tarry/engine/tool"
)

// tokenTries is how often the key for a callback's token is read.
const tokenTries = 4

// errAwaited is tool.ErrLater from a call that was given a callback URL.
var errAwaited = errors.New("awaited")

// toolFunc finds the code behind a call.
func (f frame) toolFunc(ctx context.Context, a *kernel.ToolRun) service.ToolFunc {
	switch {
	case a.Tool.Builtin:
		return f.builtin(ctx, a)
	case a.Tool.Package != nil:
		return func(ctx context.Context) (tool.Result, error) { return f.runPackage(ctx, *a.Tool.Package, a.Call) }
	case !a.Tool.Go:
		return func(ctx context.Context) (tool.Result, error) {
			result, err := f.callRemote(ctx, a.Tool, a.Call)
			if err != nil && a.Resent && !errors.Is(err, errAwaited) && !errors.Is(err, tool.ErrOutcomeUnknown) {
				err = fmt.Errorf("an earlier try got no answer, and this time %w: %w", err, tool.ErrOutcomeUnknown)
			}
			return result, err
		}
	}
	return func(ctx context.Context) (tool.Result, error) {
		t, ok := f.Tools[a.Tool.Name]
		if !ok {
			return tool.Result{}, fmt.Errorf("%s was not called: this deployment was built without its Go code", a.Tool.Name)
		}
		result, err := t.Run(ctx, a.Call)
		if err != nil && ctx.Err() != nil {
			err = interrupted(ctx) // it may have been cut off half way
		}
		return result, err
	}
}

// callRemote sends a call with its callback URL, which must not come back in the result.
func (f frame) callRemote(ctx context.Context, t *agent.Tool, call tool.Call) (tool.Result, error) {
	if t.MCP != nil || f.PublicURL == "" || len(f.stack) > 0 { // a package cannot wait
		return f.Remote(ctx, t, call)
	}
	var token string
	if err := retry.Times(ctx, tokenTries, func() (err error) {
		token, err = f.Questions.CallbackToken(ctx, f.name, call.ID)
		return err
	}); err != nil {
		return tool.Result{}, fmt.Errorf("%s was not called: %w", t.Name, service.HideStoreError(ctx, f.log, err))
	}
	call.Callback = strings.TrimSuffix(f.PublicURL, "/") + "/v1/callbacks/" + token
	result, err := f.Remote(ctx, t, call)
	result.Content = strings.ReplaceAll(result.Content, token, "[redacted]")
	if errors.Is(err, tool.ErrLater) {
		err = errAwaited
	}
	return result, err
}

// call runs one tool call.
func (f frame) call(ctx context.Context, a *kernel.ToolRun, run service.ToolFunc) *kernel.ToolResult {
	result, err := runGuarded(ctx, f.worker, a.Tool.Timeout, run)
	r := &kernel.ToolResult{Call: a.Call.ID, Result: result}
	switch {
	case errors.Is(err, errAwaited):
		r.Later = true
		return r
	case errors.Is(err, tool.ErrLater):
		r.Lost, r.Result = true, tool.Result{Content: "the tool will answer later, which only a model's own call can wait for, and only where Tarry has a public URL", IsError: true}
	case err != nil:
		r.Lost = errors.Is(err, tool.ErrOutcomeUnknown) || errors.Is(err, errPanic) || errors.Is(err, errInterrupted)
		r.Result = tool.Result{Content: strings.TrimSuffix(err.Error(), ": "+tool.ErrOutcomeUnknown.Error()), IsError: true}
	case len(result.Content) > tool.MaxResult:
		r.Result.Content = fmt.Sprintf("%s\n[The call ran. Its result of %d bytes was cut to the limit of %d.]",
			result.Content[:tool.MaxResult], len(result.Content), tool.MaxResult)
	}
	if !r.Lost {
		r.Result, r.EndsTurn = f.postExecute(ctx, hookCall{a.Call.ID, a.Call.Name, a.Call.Input}, r.Result)
	}
	return r
}
