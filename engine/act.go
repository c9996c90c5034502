package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/internal/retry"
	"github.com/tarry-run/tarry/engine/internal/service"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
)

// grace is how long code that was told to stop has to say what it did.
const grace = 500 * time.Millisecond

// errPanic is what becomes of a panic in a user's code. Its value may hold
// anything, so it goes no further than the log.
var errPanic = errors.New("it panicked; the log has the stack")

// start begins an action whose intent is committed.
func (w *worker) start(ctx context.Context, action kernel.Action) {
	var act func(context.Context) kernel.Result
	switch action := action.(type) {
	case *kernel.ModelRequest:
		act = func(ctx context.Context) kernel.Result { return w.ask(ctx, action) }
	case *kernel.ToolRun:
		f := w.frame(action.Rules, action.ID())
		run := f.runner(ctx, action)
		act = func(ctx context.Context) kernel.Result { return f.call(ctx, action, run) }
	case *kernel.PostExecute:
		f := w.frame(action.Rules, action.ID())
		act = func(ctx context.Context) kernel.Result { return f.checkSupplied(ctx, action.Call) }
	}
	var cancel context.CancelFunc
	if w.deadline.IsZero() {
		ctx, cancel = context.WithCancel(ctx)
	} else {
		ctx, cancel = context.WithDeadline(ctx, w.deadline)
	}
	w.flight[action.ID()] = cancel
	w.acted, w.hooksRanFor = true, ""
	go func() {
		defer cancel()
		select {
		case w.results <- act(ctx):
		case <-w.alive.Done():
		}
	}()
}

// land takes a result in hand, and any others that are ready, for one commit.
func (w *worker) land(r kernel.Result) {
	for {
		delete(w.flight, r.ID())
		w.known.Results = append(w.known.Results, r)
		select {
		case r = <-w.results:
		default:
			return
		}
	}
}

// interrupt tells every action to stop. Each still returns a result.
func (w *worker) interrupt() {
	for _, cancel := range w.flight {
		cancel()
	}
}

// ask sends one request to the model.
func (w *worker) ask(ctx context.Context, a *kernel.ModelRequest) kernel.Result {
	req := a.Request
	if a.Stream != 0 {
		var finish func()
		req.Stream, finish = w.streamDeltas(ctx, a.Stream)
		defer finish()
	}
	reply, err := contain(ctx, w, kernel.ModelTimeout, func(ctx context.Context) (model.Reply, error) { return w.complete(ctx, req) })
	if err == nil {
		return &kernel.ModelResult{Reply: reply}
	}
	failure := model.Error{Kind: model.Transient, Message: fmt.Sprintf("provider %s: %v", req.Model.Provider, err)}
	if classified, ok := errors.AsType[*model.Error](err); ok {
		failure = *classified
	}
	failure.Message = fmt.Sprintf("%.2000s", strings.ToValidUTF8(failure.Message, "\uFFFD"))
	if !errors.Is(ctx.Err(), context.Canceled) {
		w.log.WarnContext(ctx, "the model gave no reply", "turn", a.Turn, "step", a.Step, "attempt", a.Attempt, "error", failure.Message)
	}
	return &kernel.ModelResult{Err: &failure, Jitter: ident.Fraction()}
}

// complete finds a request's provider and key. No error holds the key.
func (rn *workerPool) complete(ctx context.Context, req model.Request) (reply model.Reply, err error) {
	provider, ok := rn.providers[req.Model.Provider]
	if !ok {
		return reply, &model.Error{Kind: model.Misconfigured, Message: fmt.Sprintf("model.provider: this deployment has no provider named %q", req.Model.Provider)}
	}
	if name := req.Model.APIKeySecret; name != "" {
		req.APIKey, err = rn.secret(ctx, name)
		if errors.Is(err, api.ErrNoSecret) {
			return reply, &model.Error{Kind: model.Misconfigured, Message: fmt.Sprintf("model.api_key_secret: %v", err)}
		}
		if err != nil {
			return reply, err
		}
	}
	reply, err = provider.Complete(ctx, req)
	u := &reply.Usage
	for _, count := range []*int{&u.InputTokens, &u.OutputTokens, &u.CacheReadTokens, &u.CacheWriteTokens} {
		*count = min(max(*count, 0), math.MaxInt32) // or it could add to a budget
	}
	if err == nil || req.APIKey == "" {
		return reply, err
	}
	failure := model.Error{Message: err.Error()}
	if classified, ok := errors.AsType[*model.Error](err); ok {
		failure = *classified
	}
	failure.Message = strings.ReplaceAll(failure.Message, req.APIKey, "[redacted]")
	return reply, &failure
}

// runner finds the code behind a call.
func (f frame) runner(ctx context.Context, a *kernel.ToolRun) service.ToolFunc {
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
		t, ok := f.tools[a.Tool.Name]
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
	if t.MCP != nil || f.publicURL == "" || len(f.stack) > 0 { // a package cannot wait
		return f.remote(ctx, t, call)
	}
	var token string
	if err := retry.Times(ctx, tokenTries, func() (err error) {
		token, err = f.questions.CallbackToken(ctx, f.name, call.ID)
		return err
	}); err != nil {
		return tool.Result{}, fmt.Errorf("%s was not called: %w", t.Name, service.HideStoreError(ctx, f.log, err))
	}
	call.Callback = strings.TrimSuffix(f.publicURL, "/") + "/v1/callbacks/" + token
	result, err := f.remote(ctx, t, call)
	result.Content = strings.ReplaceAll(result.Content, token, "[redacted]")
	if errors.Is(err, tool.ErrLater) {
		err = errAwaited
	}
	return result, err
}

// tokenTries is how often the key for a callback's token is read.
const tokenTries = 4

// errAwaited is tool.ErrLater from a call that was given a callback URL.
var errAwaited = errors.New("awaited")

// call runs one tool call.
func (f frame) call(ctx context.Context, a *kernel.ToolRun, run service.ToolFunc) *kernel.ToolResult {
	result, err := contain(ctx, f.worker, a.Tool.Timeout, run)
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

var errInterrupted = errors.New("it was interrupted")

func interrupted(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("%w at its timeout", errInterrupted)
	}
	return errInterrupted
}

// contain runs code that the engine did not write. It returns by the timeout
// even if the code does not, and survives its panic.
func contain[T any](ctx context.Context, w *worker, timeout time.Duration, run func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		o := outcome{err: errPanic}
		defer func() {
			if p := recover(); p != nil {
				w.log.ErrorContext(ctx, "panic", "value", fmt.Sprint(p), "stack", string(debug.Stack()))
			}
			done <- o
		}()
		o.value, o.err = run(ctx)
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
	}
	select {
	case o := <-done:
		return o.value, o.err
	case <-time.After(grace):
		var none T
		return none, interrupted(ctx)
	}
}
