package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/internal/queue"
)

const (
	wakeVersion = 1
	sendTries   = 4
)

// wake is a message of the runs queue. It only says which branch to look at, so
// an extra one does no harm.
type wake struct {
	Version int          `json:"v"`
	Journal journal.Name `json:"journal"`
	// Due is the time of the timer that fired. A worker whose clock is behind
	// must not find that it is too early.
	Due time.Time `json:"due,omitzero"`
	// Returns counts the times that the wake came back from the dead-letter
	// queue and found the journal at Seq.
	Returns int    `json:"returns,omitempty"`
	Seq     uint64 `json:"seq,omitempty"`
}

// canWake fails for an engine that could store an input and never have it run.
// Whatever ends in a wake asks before its first write.
func (cr *courier) canWake() error {
	if cr.db.store == nil || cr.runs == nil {
		return errors.New("this engine cannot run turns: it needs Config.Store and Config.Queues.Runs")
	}
	return nil
}

// wake sends w. Its branch is the FIFO group, so one worker has a branch at a time.
func (cr *courier) wake(ctx context.Context, w wake) error {
	w.Version = wakeVersion
	body, err := codec.Marshal(w)
	if err = cmp.Or(err, cr.canWake()); err != nil {
		return err
	}
	m := queue.Message{Body: string(body), Group: ident.Derive(w.Journal.String())}
	if err := persist(ctx, sendTries, func() error { return cr.runs.Send(ctx, m) }); err != nil {
		return fmt.Errorf("wake %s: %w", w.Journal, err)
	}
	return nil
}

func parseWake(body string) (w wake, err error) {
	err = json.Unmarshal([]byte(body), &w)
	switch {
	case w.Version > wakeVersion:
		return w, fmt.Errorf("wake of version %d: %w", w.Version, codec.ErrNewer)
	case err != nil:
		return w, refuse(Invalid, "invalid_message", "not a wake: %v", err)
	case w.Version < 1 || w.Journal.Tenant == "":
		return w, refuse(Invalid, "invalid_message", "not a wake: it needs v and journal")
	case len(w.Journal.String()) > 4*maxID:
		return w, refuse(Invalid, "invalid_message", "not a wake: no journal has so long a name")
	}
	return w, nil
}

// persist calls try until it succeeds, up to that many times.
func persist(ctx context.Context, tries int, try func() error) error {
	for i := 0; ; i++ {
		err := try()
		if err == nil || i+1 == tries || journal.Backoff(ctx, i) != nil {
			return err
		}
	}
}
