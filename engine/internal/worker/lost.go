package worker

import (
	"context"

	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/model"
)

// lostDeltas returns what the open request streamed, if it died with another worker.
// It stops at a gap, which means that the deltas are expiring.
func (w *worker) lostDeltas(ctx context.Context) (parts []model.Part, err error) {
	t := w.state.Turn
	if t == nil || !t.Request.Open || t.Request.Stream == 0 || len(w.inFlight) > 0 || len(w.situation.Results) > 0 {
		return nil, nil
	}
	attempt := t.Request.Stream
	err = records.Each(ctx, w.DB, records.Under(records.DeltaKey(w.name, attempt, 0)), func(id string, d records.Delta) (bool, error) {
		if id != records.DeltaKey(w.name, attempt, len(parts)+1).ID {
			return false, nil
		}
		parts = append(parts, model.Part{Type: d.Type, Text: d.Text})
		return true, nil
	})
	return joinParts(parts), err
}
