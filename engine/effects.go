package engine

import (
	"context"
)

// carry carries out the state's effects in order, and stops at the first that
// fails. Each may have been done before, by a worker that then died.
func (w *worker) carry(ctx context.Context) error {
	for _, f := range w.state.Effects {
		if f.Seq <= w.carried {
			continue
		}
		err := w.effects.Execute(ctx, w.state, f)
		if err == nil && f.Announce != nil {
			err = w.after(ctx, f.Announce)
		}
		if err != nil {
			w.log.WarnContext(ctx, "an effect failed, and will be tried again", "seq", f.Seq, "error", err)
			return err
		}
		w.carried = f.Seq
	}
	return nil
}
