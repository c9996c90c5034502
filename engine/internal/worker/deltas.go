package worker

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/store"
)

// deltaLife is how long deltas are kept, which outlasts the longest request.
const deltaLife = 15 * time.Minute

// deltaPause is the time between an attempt's nth batch and its next. Each batch
// is a write, so they space out once the reader has some text in hand.
func deltaPause(n int) time.Duration {
	return time.Duration(min(n/2+1, 3)) * 250 * time.Millisecond
}

// deltaWriter stores what one attempt streams. It gives up at its first failure,
// so readers may get a short text but never one with a hole, and the reply itself
// is not at stake.
type deltaWriter struct {
	mu sync.Mutex
	// all holds what has arrived, of which the first taken are stored.
	all     []model.Part
	taken   int
	arrived chan struct{}
}

// streamDeltas returns where a provider sends its deltas, and a function that
// returns all of them once they are stored.
func (w *worker) streamDeltas(ctx context.Context, attempt uint64) (stream func(model.Part), finish func() []model.Part) {
	d := &deltaWriter{arrived: make(chan struct{}, 1)}
	ended, stored := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stored)
		if err := w.storeDeltas(ctx, attempt, d, ended); err != nil && ctx.Err() == nil {
			w.log.WarnContext(ctx, "stopped streaming a reply", "error", err)
		}
	}()
	return d.add, func() []model.Part {
		close(ended)
		<-stored
		d.mu.Lock()
		defer d.mu.Unlock()
		return joinParts(d.all)
	}
}

// storeDeltas writes what arrives, the first words at once, until the attempt has ended.
func (w *worker) storeDeltas(ctx context.Context, attempt uint64, d *deltaWriter, ended <-chan struct{}) error {
	expires := time.Now().Add(deltaLife)
	for n, batches, last := 0, 0, false; !last; {
		select {
		case <-d.arrived:
		case <-ended:
			last = true
		}
		parts := d.take()
		if len(parts) == 0 {
			continue
		}
		batches++
		next := time.Now().Add(deltaPause(batches))
		for i, part := range parts {
			n++
			delta := records.Delta{Type: part.Type, Text: part.Text}
			if i == len(parts)-1 {
				delta.Next = next.UnixMilli()
			}
			write := records.Write{Key: records.DeltaKey(w.name, attempt, n), Value: delta, Owner: w.name, Expires: expires}
			if _, err := w.DB.Put(ctx, write, store.Any); err != nil {
				return err
			}
		}
		select {
		case <-time.After(time.Until(next)):
		case <-ended:
		}
	}
	return nil
}

func (d *deltaWriter) add(p model.Part) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p.Text != "" {
		d.all = append(d.all, p)
	}
	select {
	case d.arrived <- struct{}{}:
	default:
	}
}

// take returns what has arrived since it was last called.
func (d *deltaWriter) take() []model.Part {
	d.mu.Lock()
	defer d.mu.Unlock()
	fresh := d.all[d.taken:]
	d.taken = len(d.all)
	return joinParts(fresh)
}

// joinParts joins neighbours of one type.
func joinParts(parts []model.Part) (joined []model.Part) {
	var text strings.Builder
	for i, p := range parts {
		text.WriteString(p.Text)
		if i+1 == len(parts) || parts[i+1].Type != p.Type {
			joined = append(joined, model.Part{Type: p.Type, Text: text.String()})
			text.Reset()
		}
	}
	return joined
}
