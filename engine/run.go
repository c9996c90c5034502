package engine

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
)

// ErrSuperseded means that another worker has taken the branch. The wake must
// not be acknowledged, since it may be that worker's now.
var ErrSuperseded = errors.New("another worker has taken the branch")

const (
	// tailEvery is how often a waiting worker looks for inputs, such as a cancel.
	tailEvery = time.Second
	// maxMargin is the most that is kept back from an invocation, for
	// committing what its actions return.
	maxMargin = 10 * time.Second
	// readTries outlasts about ten seconds of failures.
	readTries = 12
)

// Run works on the branch that a wake names. It returns nil when the branch is
// idle, waits for something that will wake it, or has been sent a fresh wake
// because ctx's deadline is near. After an error the wake must come again.
func (e *Engine) Run(ctx context.Context, body string) error {
	woken, err := parseWake(body)
	if err != nil {
		return err
	}
	s, err := e.journals.Load(ctx, woken.Journal)
	if err != nil || s.Seq == 0 {
		return err
	}
	w := &worker{
		Engine: e, name: s.Name, state: s, activation: s.Activation + 1, due: woken.Due,
		log:      e.log.With("tenant", s.Name.Tenant, "session", s.Session.ID, "branch", s.Name.Branch, "agent", s.Session.Agent),
		flight:   map[string]context.CancelFunc{},
		reported: make(chan journal.HookFailed, maxFailures),
		results:  make(chan kernel.Result),
	}
	if deadline, ok := ctx.Deadline(); ok {
		w.deadline = deadline.Add(-min(maxMargin, time.Until(deadline)/10))
	}
	var stop context.CancelFunc
	w.alive, stop = context.WithCancel(ctx)
	defer stop()
	if err = w.run(w.alive); err != nil && !errors.Is(err, ErrSuperseded) {
		w.log.WarnContext(ctx, "the worker stopped", "error", err) // the handler does not know the session
	}
	return err
}

// worker is one activation of a branch.
type worker struct {
	*Engine
	log *slog.Logger

	name  journal.Name
	state *journal.State
	// activation is the worker's number, which its first commit takes.
	activation uint64
	committed  atomic.Bool
	// due is the earliest that the worker's clock may read, and deadline is
	// when its actions must have ended.
	due, deadline time.Time

	// known is what the worker has learnt since its last commit.
	known kernel.Situation
	// carried is the event whose effects it has carried out last.
	carried uint64

	skills *skills
	// hooked and nested hold the ids of the hooks that the worker has run, and of
	// the packages' calls that it is running. failures wait for its next commit.
	hooked, nested sync.Map
	reported       chan journal.HookFailed
	failures       []journal.HookFailed

	acted   bool
	flight  map[string]context.CancelFunc
	results chan kernel.Result
	// alive ends with the worker.
	alive context.Context
}

// run is the loop: decide, commit, act.
func (w *worker) run(ctx context.Context) error {
	if !kernel.HasWork(w.state, w.due) {
		return nil
	}
	for lull := false; ; {
		plan, err := w.advance(ctx, lull)
		if err != nil {
			return err
		}
		if plan.Interrupt {
			w.interrupt()
		}
		for _, action := range plan.Start {
			w.start(ctx, action)
		}
		// A failing effect is tried again next time round, and costs no call
		// its result.
		unsent := w.carry(ctx)

		switch busy := len(w.flight) > 0; {
		case busy || !plan.Until.IsZero() && w.hasTime(plan.Until):
			if lull, err = w.wait(ctx, plan.Until); err != nil {
				return err
			}
		case w.carried > w.state.EffectsDone:
			lull = true
		case unsent != nil:
			return unsent
		case plan.HandOver || !plan.Until.IsZero():
			return w.wake(ctx, wake{Journal: w.name})
		default:
			return nil
		}
	}
}

// advance commits the results in hand together with the intent of what comes
// next. A commit that would only mark effects as done is left for a lull.
func (w *worker) advance(ctx context.Context, lull bool) (kernel.Plan, error) {
	for lost := 0; ; {
		if err := w.survey(ctx); err != nil {
			return kernel.Plan{}, err
		}
		d := w.state.Draft(w.now(), w.activation)
		plan := kernel.Advance(d, w.known)
		if plan.Need != nil {
			if err := w.learn(ctx, plan.Need); err != nil {
				return plan, err
			}
			continue
		}
		for _, failure := range w.unrecorded() {
			d.Emit(&failure)
		}
		if w.carried > d.EffectsDone && (lull || !d.Empty()) {
			d.Emit(&journal.EffectsDone{Through: w.carried})
		}

		s, err := w.journals.Append(ctx, d)
		if err == nil {
			w.committed.CompareAndSwap(false, !d.Empty())
			w.state, w.known, w.failures = s, kernel.Situation{}, nil
			return plan, nil
		}
		if !errors.Is(err, journal.ErrSlotTaken) {
			return plan, err
		}
		// Nothing of the draft has happened, and the results are still in hand.
		if lost++; lost > 2 {
			_ = journal.Backoff(ctx, min(lost-2, 5)) // an ended ctx fails the read too
		}
		if err := w.catchUp(ctx); err != nil {
			return plan, err
		}
	}
}

// survey brings what the worker knows up to date with its state and the clock.
func (w *worker) survey(ctx context.Context) (err error) {
	w.known.InFlight = make(map[string]bool, len(w.flight))
	for id := range w.flight {
		w.known.InFlight[id] = true
	}
	w.known.HasSources, w.known.HasGuards = len(w.sources) > 0, len(w.guards) > 0
	// A worker that has done nothing has as much time as the next would have.
	w.known.TimeLeft = math.MaxInt64
	if w.acted && !w.deadline.IsZero() {
		w.known.TimeLeft = time.Until(w.deadline)
	}
	t := w.state.Turn
	if t == nil || t.Stopping != nil {
		w.closeSkills()
	}
	if t != nil {
		w.known.Rules, err = w.rules(ctx, w.state)
	}
	return err
}

// catchUp folds in what others have committed, and is where the fence holds.
func (w *worker) catchUp(ctx context.Context) error {
	var s *journal.State
	err := persist(ctx, readTries, func() (err error) {
		s, err = w.journals.CatchUp(ctx, w.state)
		return err
	})
	if err != nil {
		return err
	}
	if w.superseded(s) {
		return ErrSuperseded
	}
	w.state = s
	return nil
}

func (w *worker) superseded(s *journal.State) bool {
	return s.Activation > w.activation || s.Activation == w.activation && !w.committed.Load()
}

// wait returns when there is something new to decide on: a result, an input or
// the time until. It reports a lull if none of them came for a while.
func (w *worker) wait(ctx context.Context, until time.Time) (lull bool, err error) {
	pause := tailEvery
	if !until.IsZero() {
		if pause = min(pause, until.Sub(w.now())); pause <= 0 || !until.After(w.state.Time) {
			return false, nil
		}
	}
	select {
	case r := <-w.results: // before anything else that is ready, so that a simulation replays
		w.land(r)
		return false, nil
	default:
	}
	changed, stop := w.journals.Watch(w.state)
	defer stop()
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case r := <-w.results:
		w.land(r)
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	case <-changed:
	case <-timer.C:
		lull = true
	}
	// While the store is down, a call in flight goes on.
	if err := w.catchUp(ctx); errors.Is(err, ErrSuperseded) || len(w.flight) == 0 {
		return lull, err
	}
	return lull, nil
}

func (w *worker) now() time.Time {
	if now := time.Now(); now.After(w.due) {
		return now
	}
	return w.due
}

func (w *worker) hasTime(until time.Time) bool {
	return w.deadline.IsZero() || until.Before(w.deadline)
}
