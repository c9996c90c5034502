package engine_test

import (
	"context"
	"math"
	"testing"

	"github.com/tarry-run/tarry/engine/model"
)

func TestAProviderCannotReportANegativeUsage(t *testing.T) {
	scenario(t, func(w *world) {
		w.model = func(ctx context.Context, req model.Request) (model.Reply, error) {
			reply, err := obey(ctx, req)
			reply.Usage = model.Usage{InputTokens: -7, OutputTokens: math.MaxInt, CacheReadTokens: 1}
			return reply, err
		}
		w.equal(w.say("1", "hello").Usage, model.Usage{OutputTokens: math.MaxInt32, CacheReadTokens: 1})
	})
}
