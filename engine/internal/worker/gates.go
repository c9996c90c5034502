package worker

import (
	"cmp"
	"context"
	"errors"

	"github.com/tarry-run/tarry/engine/internal/gate"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/model"
)

// pass answers a Pass.
func (w *worker) pass(ctx context.Context, need *kernel.Pass) (err error) {
	if w.situation.Passes == nil {
		w.situation.Passes = map[kernel.Work]*journal.GateWait{}
	}
	closed, err := w.gates.Pass(ctx, need)
	if err == nil {
		w.situation.Passes[need.Work] = closed
	}
	return err
}

// leaveGates gives up what the branch no longer needs after a commit: its spot in a line
// that it has got past, a model's place between requests, and every place between turns.
func (w *worker) leaveGates(ctx context.Context, before *journal.State, plan kernel.Plan) {
	if was, now := before.Gate, w.state.Gate; was != nil && (now == nil || now.Gate != was.Gate) {
		w.gates.Quit(ctx, before)
	}
	if before.Turn != nil && w.state.Turn == nil {
		w.gates.Leave(ctx)
	}
	// A worker that is about to decide again may be about to ask, and a package may be asking.
	if plan.Until.Equal(w.state.Time) || len(w.packageAsking) > 0 {
		return
	}
	var inUse string
	if t := w.state.Turn; t != nil && t.Request.Open {
		inUse = w.askedAt
	}
	w.gates.LeaveModels(ctx, inUse)
}

// enterModel waits for a place for a package's request, which cannot stand in line. It
// shares the branch's one place, so a package's requests to such a model go one by one.
func (w *worker) enterModel(ctx context.Context, m model.Config) (done func(), err error) {
	if m.MaxConcurrency == 0 {
		return func() {}, nil
	}
	select {
	case w.packageAsking <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	done = func() { <-w.packageAsking }
	for try := 0; ; try++ {
		open, err := w.gates.Enter(ctx, gate.ModelGate(m))
		if open {
			return done, nil
		}
		if err = cmp.Or(err, journal.Backoff(ctx, min(try+3, 7))); err != nil {
			done()
			return nil, errors.New("the model is at its max_concurrency, and no place came free in time")
		}
	}
}
