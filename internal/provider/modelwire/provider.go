package modelwire

import (
	"context"
	"strings"

	"github.com/tarry-run/tarry/engine/model"
)

// Guard makes a provider of ask. It trims the API key, reports a cancellation
// as the context's own error, and sanitizes any other.
func Guard(ask model.ProviderFunc) model.Provider {
	return model.ProviderFunc(func(ctx context.Context, req model.Request) (model.Reply, error) {
		req.APIKey = strings.TrimSpace(req.APIKey)
		reply, err := ask(ctx, req)
		switch {
		case err == nil:
			return reply, nil
		case ctx.Err() != nil:
			return model.Reply{}, ctx.Err()
		default:
			return model.Reply{}, Sanitize(err, req.APIKey)
		}
	})
}
