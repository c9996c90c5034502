package gate

import (
	"context"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/internal/store"
)

// lease is how long a place outlives its holder.
const lease = 30 * time.Second

// place is a gate's place, as it was last read or written.
type place struct {
	records.Place
	gate    string
	version store.Version
}

func (p place) key() store.Key { return records.PlaceKey(p.gate, p.Number) }

func (p place) isTaken() bool { return time.Now().Before(p.Until) }

// put leases p to a holder, unless somebody has written it since.
func (k *Keeper) put(ctx context.Context, p *place, holder journal.Name) (bool, error) {
	next := *p
	next.Holder, next.Until, next.version = holder, time.Now().Add(lease).UTC(), records.NewVersion()
	won, err := k.DB.Put(ctx, records.Write{Key: p.key(), Value: next.Place, Version: next.version}, p.version)
	if won {
		*p = next
	}
	return won, err
}

// renew extends the lease of p. It reads first, since a renewal that seemed to fail may
// have landed.
func (k *Keeper) renew(ctx context.Context, p *place) (bool, error) {
	stored, version, err := records.Get[records.Place](ctx, k.DB, p.key())
	if err != nil || stored.Holder != p.Holder {
		return false, err
	}
	p.version = version
	return k.put(ctx, p, p.Holder)
}

// places returns those of a gate that have a record.
func (k *Keeper) places(ctx context.Context, gate string) (all []place, err error) {
	r := records.Under(records.PlaceKey(gate, -1))
	r.Limit = 1000
	err = records.EachVersion(ctx, k.DB, r, func(p records.Place, version store.Version) (bool, error) {
		all = append(all, place{p, gate, version})
		return true, nil
	})
	return all, err
}

// free returns the places that may be taken under a limit, from a random one on, so
// that those who come together do not all try the same.
func free(gate string, all []place, limit int) (open []place) {
	known, taken := map[int]place{}, 0
	for _, p := range all {
		known[p.Number] = p
		if p.isTaken() {
			taken++
		}
	}
	start := int(ident.Fraction() * float64(limit))
	for i := 0; i < limit && taken+len(open) < limit; i++ {
		p := known[(start+i)%limit]
		if !p.isTaken() {
			p.gate, p.Number = gate, (start+i)%limit
			open = append(open, p)
		}
	}
	return open
}

// maxTries is how many free places one taker tries for. The rest are then going fast,
// and the line is the better way to one.
const maxTries = 4

// take returns a place for a branch, or nil if none is free. One that the branch's last
// worker died with, or that was handed to it, is its own already.
func (k *Keeper) take(ctx context.Context, g journal.GateWait, holder journal.Name) (*place, error) {
	limit, err := k.limit(ctx, g)
	if err != nil {
		return nil, err
	}
	all, err := k.places(ctx, g.Gate)
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(slices.Clone(all), func(p place) bool { return p.Holder != holder || !p.isTaken() })
	tries := append(own, free(g.Gate, all, limit)...)
	for _, p := range tries[:min(len(tries), maxTries)] {
		won, err := k.put(ctx, &p, holder)
		if err != nil {
			return nil, err
		}
		if won {
			return &p, nil
		}
	}
	return nil, nil
}

// leave hands a place to the next in line, or else frees it.
func (k *Keeper) leave(ctx context.Context, p place) error {
	if handed, err := k.handOn(ctx, &p); handed || err != nil {
		return err
	}
	if err := k.DB.Remove(ctx, p.key(), p.version); err != nil {
		return err
	}
	// Somebody may have joined the line, and seen the place still taken.
	_, err := k.Fill(ctx, p.gate)
	return err
}
