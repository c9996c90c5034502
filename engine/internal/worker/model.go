package worker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/model"
)

// requestModel sends one request to the model.
func (w *worker) requestModel(ctx context.Context, a *kernel.ModelRequest) kernel.Result {
	req := a.Request
	if a.Stream != 0 {
		var finish func()
		req.Stream, finish = w.streamDeltas(ctx, a.Stream)
		defer finish()
	}
	reply, err := runGuarded(ctx, w, kernel.ModelTimeout, func(ctx context.Context) (model.Reply, error) { return w.complete(ctx, req) })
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
func (rn *Runner) complete(ctx context.Context, req model.Request) (reply model.Reply, err error) {
	provider, ok := rn.Providers[req.Model.Provider]
	if !ok {
		return reply, &model.Error{Kind: model.Misconfigured, Message: fmt.Sprintf("model.provider: this deployment has no provider named %q", req.Model.Provider)}
	}
	if name := req.Model.APIKeySecret; name != "" {
		req.APIKey, err = rn.Secret(ctx, name)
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
