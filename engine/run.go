package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/catalog"
	"github.com/tarry-run/tarry/engine/internal/deliver"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/internal/service"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/engine/turn"
	"github.com/tarry-run/tarry/internal/js/pack"
)

const (
	// tailEvery is how often a waiting worker looks for inputs, such as a cancel.
	tailEvery = time.Second
	// maxMargin is the most that is kept back from an invocation, for
	// committing what its actions return.
	maxMargin = 10 * time.Second
)

// workerPool starts a worker for each wake, and holds what they all use.
type workerPool struct {
	db        *records.DB
	journals  *journal.Journals
	catalog   *catalog.Catalog
	courier   *deliver.Courier
	services  *service.Services
	effects   effectExecutor
	questions callbackSigner
	log       *slog.Logger

	// These lead outside. The engine's Config describes each.
	secret    func(ctx context.Context, name string) (string, error)
	remote    func(ctx context.Context, t *agent.Tool, call tool.Call) (tool.Result, error)
	listTools func(ctx context.Context, server agent.MCPServer) ([]agent.MCPTool, error)
	packages  pack.Runtime
	publicURL string

	// These are users' code, which the engine's options add.
	providers  map[string]model.Provider
	tools      map[string]tool.Tool
	factory    SkillFactory
	middleware []turn.Middleware
	guards     []turn.Guard
	sources    []turn.Source
}

// effectExecutor carries out an effect, which may have been done before.
type effectExecutor interface {
	Execute(ctx context.Context, s *journal.State, f journal.Effect) error
}

// callbackSigner makes the token with which a remote call may answer later.
type callbackSigner interface {
	CallbackToken(ctx context.Context, n journal.Name, call string) (string, error)
}

// Run works on the branch that a wake names. It returns nil when the branch is
// idle, waits for something that will wake it, or has been sent a fresh wake
// because ctx's deadline is near. After an error the wake must come again.
func (rn *workerPool) Run(ctx context.Context, body string) error {
	woken, err := deliver.ParseWake(body)
	if err = cmp.Or(err, rn.courier.CanWake()); err != nil {
		return err
	}
	s, err := rn.journals.Load(ctx, woken.Journal)
	if err != nil || s.Seq == 0 {
		return err
	}
	w := &worker{
		workerPool: rn, name: s.Name, state: s, fence: newFence(rn.journals, s), due: woken.Due,
		log:      rn.log.With("tenant", s.Name.Tenant, "session", s.Session.ID, "branch", s.Name.Branch, "agent", s.Session.Agent),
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
	*workerPool
	log *slog.Logger

	name  journal.Name
	state *journal.State
	fence *fence
	// due is the earliest that the worker's clock may read, and deadline is
	// when its actions must have ended.
	due, deadline time.Time

	// known is what the worker has learnt since its last commit.
	known kernel.Situation
	// carried is the event whose effects it has carried out last.
	carried uint64
	// idle is set when nothing has happened for a while, or nothing more will.
	idle bool

	skills *skills
	// hooked and nested hold the ids of the hooks that the worker has run, and of
	// the packages' calls that it is running. failures wait for its next commit.
	hooked, nested sync.Map
	reported       chan journal.HookFailed
	failures       []journal.HookFailed

	// acted is set once the worker has started an action. hooksRanFor is the turn
	// whose next step has been through its hooks, until an action starts.
	acted       bool
	hooksRanFor string
	flight      map[string]context.CancelFunc
	results     chan kernel.Result
	// alive ends with the worker.
	alive context.Context
}

// run is the loop: decide, commit, act.
func (w *worker) run(ctx context.Context) error {
	// The wake's own time is used and not the clock, so a timer that has come due
	// by itself is left to its own wake. A worker that was held up may have had its
	// wake acknowledged by another, who saw nothing to do. If it then took the timer
	// down and died, nothing would wake the branch again.
	if !kernel.HasWork(w.state, w.due) {
		return nil
	}
	for {
		plan, err := w.advance(ctx)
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
			if err := w.wait(ctx, plan.Until); err != nil {
				return err
			}
		case w.carried > w.state.EffectsDone:
			w.idle = true
		case unsent != nil:
			return unsent
		case plan.HandOver || !plan.Until.IsZero():
			return w.courier.Wake(ctx, deliver.Wake{Journal: w.name})
		default:
			return nil
		}
	}
}

// advance commits the results in hand together with the intent of what comes
// next. They stay in hand until a commit lands, so a lost slot repeats no call.
func (w *worker) advance(ctx context.Context) (plan kernel.Plan, err error) {
	s, err := w.fence.commit(ctx, w.state, func(s *journal.State) (d *journal.Draft, err error) {
		w.state = s
		d, plan, err = w.decide(ctx)
		return d, err
	})
	if err != nil {
		return plan, err
	}
	w.state, w.known, w.failures, w.idle = s, kernel.Situation{}, nil, false
	return plan, nil
}

// decide runs the kernel, finding out what it needs, until it has a whole draft.
func (w *worker) decide(ctx context.Context) (*journal.Draft, kernel.Plan, error) {
	for {
		if err := w.survey(ctx); err != nil {
			return nil, kernel.Plan{}, err
		}
		d := w.fence.draft(w.state, w.now())
		plan := kernel.Advance(d, w.known)
		if plan.Need != nil {
			if err := w.learn(ctx, plan.Need); err != nil {
				return nil, plan, err
			}
			continue
		}
		for _, failure := range w.unrecorded() {
			d.Emit(&failure)
		}
		// Marking effects as done is worth a commit of its own only when idle.
		if w.carried > d.EffectsDone && (w.idle || !d.Empty()) {
			d.Emit(&journal.EffectsDone{Through: w.carried})
		}
		return d, plan, nil
	}
}

// survey brings what the worker knows up to date with its state and the clock.
func (w *worker) survey(ctx context.Context) (err error) {
	w.known.InFlight = make(map[string]bool, len(w.flight))
	for id := range w.flight {
		w.known.InFlight[id] = true
	}
	w.known.HasSources, w.known.HasGuards = len(w.sources) > 0, len(w.guards) > 0
	w.known.TimeLeft = w.room()
	t := w.state.Turn
	if t == nil || t.Stopping != nil {
		w.closeSkills()
	}
	if t != nil {
		w.known.Rules, err = w.catalog.Rules(ctx, w.state)
	}
	return err
}

// room returns the longest timeout of an action that the worker should start.
func (w *worker) room() time.Duration {
	switch {
	case w.deadline.IsZero(), !w.acted: // the next worker would have no more
		return math.MaxInt64
	case w.state.Running(w.hooksRanFor):
		// There was room before the hooks ran. Their answers would be lost with a
		// hand-over, and one that has made a call may not be run again.
		return max(time.Until(w.deadline), kernel.ModelTimeout)
	}
	return time.Until(w.deadline)
}

// wait returns when there is something new to decide on: a result, an input or
// the time until. If none of them comes for a while, the worker is idle.
func (w *worker) wait(ctx context.Context, until time.Time) error {
	pause := tailEvery
	if !until.IsZero() {
		pause = min(pause, until.Sub(w.now()))
		if pause <= 0 || !until.After(w.state.Time) {
			return nil
		}
	}
	select {
	case r := <-w.results: // before anything else that is ready, so that a simulation replays
		w.land(r)
		return nil
	default:
	}
	changed, stop := w.journals.Watch(w.state)
	defer stop()
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case r := <-w.results:
		w.land(r)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-changed:
	case <-timer.C:
		w.idle = true
	}
	s, err := w.fence.catchUp(ctx, w.state)
	switch {
	case err == nil:
		w.state = s
	case errors.Is(err, ErrSuperseded) || len(w.flight) == 0:
		return err
	}
	return nil // while the store is down, a call in flight goes on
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
