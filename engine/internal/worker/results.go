package worker

import (
	"context"
	"strings"

	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/internal/room"
)

// spill stores a large result as it arrives, and returns only the start of it, which is
// at least the shown bytes that the model will see. If the store fails, the result stays
// whole and goes into its commit.
//
// It goes on after a cancel or a timeout, since the tool has already answered.
func (f frame) spill(ctx context.Context, result string, shown int) (string, *journal.Rest) {
	if len(result) <= max(shown, room.Small) {
		return result, nil
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(f.alive, cancel)()
	if room.Take(ctx) != nil {
		return result, nil
	}
	result = strings.ToValidUTF8(result, "\uFFFD")
	if len(result) <= shown {
		return result, nil
	}
	at := builtin.Boundary(result, shown)
	rest, err := f.Journals.Spill(ctx, f.name, result, at)
	if err != nil {
		f.log.WarnContext(ctx, "a large result stays in its commit", "error", err)
		return result, nil
	}
	return strings.Clone(result[:at]), rest // a slice would keep all of it in memory
}
