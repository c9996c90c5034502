package worker

import (
	"context"
	"errors"

	"github.com/tarry-run/tarry/engine/internal/gate"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/model"
)

// refreshGates learns whether gates apply, once for each commit. If the answer changed
// after hooks had run, their answers could be lost at a gate.
func (w *worker) refreshGates(ctx context.Context) (err error) {
	if w.situation.Passes != nil {
		return nil
	}
	w.situation.Passes = map[kernel.Work]*journal.GateWait{}
	w.situation.Gated, err = w.gates.Gated(ctx)
	return err
}

// leaveGates gives up what the branch no longer needs after a commit: its spot in a line
// that it has got past, a model's place between requests, and every place between turns.
func (w *worker) leaveGates(ctx context.Context, before *journal.State, plan kernel.Plan) {
	if was, now := before.Gate, w.state.Gate; was != nil && (now == nil || now.Gate != was.Gate || w.state.Deleted) {
		w.gates.Quit(ctx, was.GateWait)
	}
	if before.Turn != nil && w.state.Turn == nil {
		w.gates.Leave(ctx)
	}
	if plan.Until.Equal(w.state.Time) { // it will decide again at once, perhaps to ask
		return
	}
	select {
	case w.packageAsking <- struct{}{}:
		defer func() { <-w.packageAsking }()
	default:
		return // a package is using the place
	}
	var inUse string
	if t := w.state.Turn; t != nil && t.Request.Open {
		inUse = w.askedAt
	}
	w.gates.LeaveModels(ctx, inUse)
}

// enterModel waits for a place for a package's request. It shares the branch's one place,
// so a package's requests to such a model go one by one.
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
	if w.gates.Await(ctx, gate.ModelGate(m)) != nil {
		done()
		return nil, errors.New("the model is at its max_concurrency, and no place came free in time")
	}
	return done, nil
}
