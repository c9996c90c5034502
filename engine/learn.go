package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/turn"
)

const (
	// extensionTimeout bounds one call of a user's Go code around a turn.
	extensionTimeout = 30 * time.Second
	sourceTries      = 3
)

// learn finds out what the kernel needs to go on. The answer is kept until the
// next commit, so a lost slot does not ask twice.
func (w *worker) learn(ctx context.Context, need kernel.Need) (err error) {
	switch need := need.(type) {
	case *kernel.Admit:
		a := &kernel.Admission{Turn: need.Queued.Turn}
		a.Agent, err = w.current(ctx, w.state.Session.Agent)
		w.known.Admission = a
	case *kernel.Prepare:
		w.known.Preparation = w.prepare(ctx, need)
	}
	return cmp.Or(err, ctx.Err())
}

// prepare asks the sources for their blocks.
func (w *worker) prepare(ctx context.Context, need *kernel.Prepare) *kernel.Preparation {
	p := &kernel.Preparation{Prepare: *need}
	step := turn.Step{Manifest: manifest(w.state.Session), Branch: w.name.Branch, Turn: need.Turn, Number: need.Step}
	for _, source := range w.sources {
		var blocks []ledger.Block
		err := persist(ctx, sourceTries, func() (err error) {
			blocks, err = contain(ctx, w, extensionTimeout, func(ctx context.Context) ([]ledger.Block, error) { return source(ctx, step) })
			return err
		})
		for _, b := range blocks {
			err = cmp.Or(err, b.Check())
		}
		if err != nil {
			p.Failure = fmt.Sprintf("a source of context failed: %.1000v", err)
			break
		}
		p.Blocks = append(p.Blocks, blocks...)
	}
	return p
}

func manifest(s journal.Session) turn.Manifest {
	return turn.Manifest{Tenant: s.Tenant, User: s.User, Session: s.ID, Agent: s.Agent, Metadata: string(s.Metadata)}
}
