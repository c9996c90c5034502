package gate

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine/internal/deliver"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/internal/store"
)

// queuedFor is how long a wake must have waited for a worker to show that there are too
// few. One that came sooner takes no share, so a stack with room to spare pays no write
// for fairness.
const queuedFor = 500 * time.Millisecond

// Visit is one worker's way through the gates. It renews the places that it holds until
// they are left. Its methods may be called from several goroutines.
type Visit struct {
	keeper *Keeper
	log    *slog.Logger
	name   journal.Name
	// alive ends with the worker.
	alive context.Context
	// needsShare is set if the worker was waited for, and no gate sent its wake.
	needsShare bool

	// lock guards held. It is a channel, as it is held across calls to the store.
	lock chan struct{}
	held []*holding
}

// holding is a place with the goroutine that renews it, which owns place until it has stopped.
type holding struct {
	gate          string
	place         place
	stop, stopped chan struct{}
}

// Visit starts a worker's visit, with the place that its wake was handed, if any.
// Call Leave at its end, whether or not the branch had work.
func (k *Keeper) Visit(ctx context.Context, woken deliver.Wake, log *slog.Logger) (*Visit, error) {
	v := &Visit{keeper: k, log: log, name: woken.Journal, alive: ctx, lock: make(chan struct{}, 1)}
	if woken.Gate == "" {
		v.needsShare = k.Workers[v.name.Lane()] > 0 && !woken.Sent.IsZero() && time.Since(woken.Sent) > queuedFor
		return v, nil
	}
	p := place{gate: woken.Gate}
	var err error
	p.Place, p.version, err = records.Get[records.Place](ctx, k.DB, records.PlaceKey(woken.Gate, woken.Place))
	own := err == nil && p.Holder == v.name
	if own && time.Until(p.Until) < lease*2/3 {
		own, err = k.put(ctx, &p, v.name)
	}
	if own {
		v.hold(p)
	}
	return v, err
}

// Gated reports whether any gate but a model's applies to the branch.
func (v *Visit) Gated(ctx context.Context) (bool, error) {
	gates, err := v.workerGates(ctx)
	return len(gates) > 0, err
}

// workerGates returns the gates that all of the branch's work must pass.
func (v *Visit) workerGates(ctx context.Context) (gates []journal.GateWait, err error) {
	if v.needsShare {
		gates = append(gates, journal.GateWait{Gate: shareOf(v.name)})
	}
	t, err := v.keeper.settings(ctx, v.name.Tenant)
	if t.MaxRunning > 0 {
		gates = append(gates, journal.GateWait{Gate: tenantKind + v.name.Tenant})
	}
	return gates, err
}

// Pass takes a place at each gate of some work, and returns the first that has none.
func (v *Visit) Pass(ctx context.Context, need *kernel.Pass) (closed *journal.GateWait, err error) {
	gates, err := v.workerGates(ctx)
	if err != nil {
		return nil, err
	}
	if need.Model {
		if m := need.Rules.Model(need.State.Turn); m.MaxConcurrency > 0 {
			gates = append(gates, ModelGate(m))
		}
	}
	for _, g := range gates {
		if open, err := v.Enter(ctx, g); err != nil || !open {
			return &g, err
		}
	}
	return nil, nil
}

// Enter takes a place at a gate, unless the visit has one, and reports whether it has one now.
func (v *Visit) Enter(ctx context.Context, g journal.GateWait) (bool, error) {
	defer v.locked()()
	v.held = slices.DeleteFunc(v.held, (*holding).isLost)
	if slices.ContainsFunc(v.held, func(h *holding) bool { return h.gate == g.Gate }) {
		return true, nil
	}
	p, err := v.keeper.take(ctx, g, v.name)
	if p != nil {
		v.hold(*p)
	}
	return p != nil, err
}

func (v *Visit) locked() (unlock func()) {
	v.lock <- struct{}{}
	return func() { <-v.lock }
}

func (v *Visit) hold(p place) {
	h := &holding{gate: p.gate, place: p, stop: make(chan struct{}), stopped: make(chan struct{})}
	v.held = append(v.held, h)
	go func() {
		defer close(h.stopped)
		for h.place.isTaken() {
			select {
			case <-h.stop:
				return
			case <-v.alive.Done():
				return
			case <-time.After(lease / 3):
			}
			if won, err := v.keeper.renew(v.alive, &h.place); err == nil && !won {
				return
			}
		}
	}()
}

// isLost reports whether the lease ran out, or was taken over.
func (h *holding) isLost() bool {
	select {
	case <-h.stopped:
		return true
	default:
		return false
	}
}

// LeaveModels gives up the visit's places at models' gates, other than the one named.
func (v *Visit) LeaveModels(ctx context.Context, but string) {
	v.leave(ctx, func(gate string) bool { return strings.HasPrefix(gate, modelKind) && gate != but })
}

// Leave gives up all of the visit's places.
func (v *Visit) Leave(ctx context.Context) { v.leave(ctx, func(string) bool { return true }) }

func (v *Visit) leave(ctx context.Context, which func(gate string) bool) {
	defer v.locked()()
	v.held = slices.DeleteFunc(v.held, func(h *holding) bool {
		if !which(h.gate) {
			return false
		}
		close(h.stop)
		<-h.stopped
		if ctx.Err() != nil {
			return true // the lease will run out
		}
		if err := v.keeper.leave(ctx, h.place); err != nil {
			v.log.WarnContext(ctx, "a place is left until its lease ends", "gate", h.gate, "error", err)
		}
		return true
	})
}

// Join gives up the visit's places, and puts the branch in the line that s says it is in.
// Until it has returned nil, the wake must not be acknowledged.
func (v *Visit) Join(ctx context.Context, s *journal.State) error {
	v.Leave(ctx)
	return v.keeper.join(ctx, waiter(s, s.Gate.GateWait))
}

// Quit takes the branch out of the line that s says it was in. If that fails, the branch
// is handed a place that it does not need, and hands it on.
func (v *Visit) Quit(ctx context.Context, s *journal.State) {
	_ = v.keeper.DB.Remove(ctx, waiter(s, s.Gate.GateWait).Key(), store.Any)
}
