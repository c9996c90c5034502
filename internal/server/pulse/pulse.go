// Package pulse remembers when the sweep last succeeded. Short timers fire from a
// queue, so nothing else would show soon that its schedule has stopped.
package pulse

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tarry-run/tarry/internal/store"
)

// every keeps a stack that sweeps each second to the writes of one that sweeps each minute.
const every = 50 * time.Second

var key = store.Key{Space: "deployment", ID: "swept"}

// Status is what the API tells of a deployment.
type Status struct {
	Time    time.Time `json:"time" doc:"Now, by the server's clock."`
	SweptAt time.Time `json:"swept_at,omitzero" doc:"When a sweep last succeeded, to within a minute. Absent before the first."`
}

// Pulse is that of one deployment. A nil Pulse notes nothing, and has seen no sweep.
type Pulse struct {
	store store.Store
	noted atomic.Int64
}

// New returns the pulse kept in s.
func New(s store.Store) *Pulse { return &Pulse{store: s} }

// Beat notes that a sweep has just succeeded.
func (p *Pulse) Beat(ctx context.Context) error {
	now := time.Now().UTC()
	if p == nil || now.Sub(time.Unix(p.noted.Load(), 0)) < every {
		return nil
	}
	record := store.Record{Key: key, Version: store.Version(rand.Text()), Data: now.AppendFormat(nil, time.RFC3339)}
	if err := p.store.Put(ctx, record, store.Any); err != nil {
		return fmt.Errorf("note the sweep: %w", err)
	}
	p.noted.Store(now.Unix())
	return nil
}

// Status reads the last beat.
func (p *Pulse) Status(ctx context.Context) (Status, error) {
	s := Status{Time: time.Now().UTC().Truncate(time.Second)}
	if p == nil {
		return s, nil
	}
	record, err := p.store.Get(ctx, key)
	if err == nil {
		err = s.SweptAt.UnmarshalText(record.Data)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return s, fmt.Errorf("read the time of the last sweep: %w", err)
	}
	return s, nil
}
