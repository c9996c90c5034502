package worker

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/store"
)

// deltaLife is how long deltas outlive the longest request.
const deltaLife = kernel.ModelTimeout + 5*time.Minute

// deltaWriter stores what one attempt streams. It gives up at its first failure,
// so readers may get a short text but never one with a hole, and the reply itself
// is not at stake.
type deltaWriter struct {
	mu      sync.Mutex
	pending []model.Part
	arrived chan struct{}
}

// streamDeltas returns where a provider sends its deltas, and a function that
// returns once all of them are stored.
func (w *worker) streamDeltas(ctx context.Context, attempt uint64) (stream func(model.Part), finish func()) {
	d := &deltaWriter{arrived: make(chan struct{}, 1)}
	ended, stored := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stored)
		prefix := records.DeltaKey(w.name, attempt, 0)
		err := w.DB.SetTimer(ctx, records.TimerKey(w.name, prefix.ID), time.Now().Add(deltaLife), records.Timer{Drop: &prefix})
		for n, last := 0, false; err == nil && !last; {
			select {
			case <-d.arrived:
			case <-ended:
				last = true
			}
			for _, batch := range d.take() {
				n++
				if err == nil {
					_, err = w.DB.Put(ctx, records.Write{Key: records.DeltaKey(w.name, attempt, n), Value: batch, Owner: w.name}, store.Any)
				}
			}
			select {
			case <-time.After(records.DeltaEvery):
			case <-ended:
			}
		}
		if err != nil && ctx.Err() == nil {
			w.log.WarnContext(ctx, "stopped streaming a reply", "error", err)
		}
	}()
	return d.add, func() {
		close(ended)
		<-stored
	}
}

func (d *deltaWriter) add(p model.Part) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p.Text != "" {
		d.pending = append(d.pending, p)
	}
	select {
	case d.arrived <- struct{}{}:
	default:
	}
}

// take returns what has arrived, with neighbours of one type joined.
func (d *deltaWriter) take() (batches []records.Delta) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var text strings.Builder
	for i, p := range d.pending {
		text.WriteString(p.Text)
		if i+1 == len(d.pending) || d.pending[i+1].Type != p.Type {
			batches = append(batches, records.Delta{Type: p.Type, Text: text.String()})
			text.Reset()
		}
	}
	d.pending = nil
	return batches
}
