package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/tool"
)

// footerRoom is left in a page for the line that says how to read on.
const footerRoom = 200

// builtin runs the built-in calls that need more than the state. The kernel
// performs the rest.
func (w *worker) builtin(ctx context.Context, a *kernel.Run) (tool.Result, error) {
	var args builtin.ReadResultArgs
	if err := json.Unmarshal(a.Call.Input, &args); err != nil {
		return tool.Result{}, err
	}
	seq := uint64(args.Result)
	result, err := journal.At[*journal.CallFinished](ctx, w.journals, w.name, seq)
	if errors.Is(err, journal.ErrNoEvent) {
		return tool.Result{}, fmt.Errorf("there is no result numbered %d", seq)
	}
	if err != nil {
		return tool.Result{}, w.hide(ctx, err)
	}
	page, err := builtin.Page(seq, result.Content, int(args.Offset), a.Limit-footerRoom)
	return tool.Result{Content: page}, err
}

// hide logs a failure of the store, whose names and addresses are not for a model.
func (w *worker) hide(ctx context.Context, err error) error {
	w.log.WarnContext(ctx, "a built-in tool failed", "error", err)
	return errors.New("the store could not be reached; try again")
}
