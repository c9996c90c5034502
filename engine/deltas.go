package engine

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/store"
)

// deltaEvery is the least time between two writes of a reply's deltas, and so
// bounds their cost.
const deltaEvery = 150 * time.Millisecond

// deltaLife is how long deltas outlive the longest request.
const deltaLife = kernel.ModelTimeout + 5*time.Minute

// delta is a batch of a reply in the making. Deltas are numbered from 1 for each
// attempt, and are records, so that they can expire and the journal never holds them.
type delta struct {
	Type model.PartType `json:"type"`
	Text string         `json:"text"`
}

// deltaKey names a delta of the attempt that the event numbered attempt began.
// With n 0, it is a prefix of them all.
func deltaKey(name journal.Name, attempt uint64, n int) store.Key {
	id := fmt.Sprintf("delta/%d/", attempt)
	if n > 0 {
		id += fmt.Sprintf("%06d", n)
	}
	return claimKey(name, id)
}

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
		prefix := deltaKey(w.name, attempt, 0)
		err := w.db.schedule(ctx, choreKey(w.name, prefix.ID), time.Now().Add(deltaLife), chore{Drop: &prefix})
		for n, last := 0, false; err == nil && !last; {
			select {
			case <-d.arrived:
			case <-ended:
				last = true
			}
			for _, batch := range d.take() {
				n++
				if err == nil {
					_, err = w.db.put(ctx, write{key: deltaKey(w.name, attempt, n), value: batch, owner: w.name}, store.Any)
				}
			}
			select {
			case <-time.After(deltaEvery):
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
func (d *deltaWriter) take() (batches []delta) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var text strings.Builder
	for i, p := range d.pending {
		text.WriteString(p.Text)
		if i+1 == len(d.pending) || d.pending[i+1].Type != p.Type {
			batches = append(batches, delta{Type: p.Type, Text: text.String()})
			text.Reset()
		}
	}
	d.pending = nil
	return batches
}

// dropsDeltas reports whether a key is that of the chore that ends an attempt's deltas.
func dropsDeltas(key store.Key) bool { return strings.HasPrefix(key.ID, "chore/delta/") }

// drop deletes the records whose keys start with prefix.
func (db *recordDB) drop(ctx context.Context, prefix store.Key) error {
	return each(ctx, db, under(prefix), func(id string, _ struct{}) (bool, error) {
		return true, db.remove(ctx, store.Key{Space: prefix.Space, ID: id}, store.Any)
	})
}
