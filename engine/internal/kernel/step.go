package kernel

import (
	"cmp"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/model"
)

const (
	// ModelTimeout bounds one request to a model.
	ModelTimeout = 10 * time.Minute
	// maxIdleWait is the longest that a worker sits idle. A timer takes the rest.
	maxIdleWait = 10 * time.Second
	// maxBusyWait is how long one step waits for a busy provider.
	maxBusyWait = 24 * time.Hour
	// maxDeniedRepeats is how many calls a model may repeat after a person said no.
	maxDeniedRepeats = 3
)

const modelActionID = "model"

// ModelRequest sends a request to the model.
type ModelRequest struct {
	Turn          string
	Step, Attempt int
	Request       model.Request
	// Stream, if set, is the number of the event that its deltas are kept under.
	Stream uint64
}

// ID implements Action.
func (*ModelRequest) ID() string { return modelActionID }

// step asks the model for its next reply, if it is time and the limits allow.
//
// An attempt that is open and not in flight died with its worker. It is made again
// like one that failed, and counts towards maxAttempts.
func (k *kernel) step() {
	t, r := k.Turn, k.Turn.Request
	steer := nextSteer(k.State)
	switch {
	case k.inFlight(modelActionID): // the reply is still to come
	case r.Deferred != nil && k.Time.Before(r.Deferred.Until):
		if !r.Deferred.Timer {
			k.plan.Until = r.Deferred.Until
		}
	case r.Attempts >= maxAttempts:
		k.fail("step_crashed", "step %d was started %d times, and its worker died before the model replied", t.Steps+1, r.Attempts)
	case t.DeniedRepeats > maxDeniedRepeats:
		k.fail("denied_repeatedly", "the model kept asking for calls that had not been approved")
	case t.State.ErrorStreak > maxErrorStreak: // its calls were refused before dispatch saw them
		k.tripBreaker()
	case t.Steps >= k.Agent.Limits.Steps:
		k.fail("step_limit", "the turn reached limits.steps (%d) without an answer", k.Agent.Limits.Steps)
	case !k.affords(k.budgetLeft()):
		k.outOfBudget()
	case k.TimeLeft < ModelTimeout:
		k.plan.HandOver = true
	case r.Reconciled || r.Cut.Count > 0:
		k.requestModel(journal.StepStarted{State: t.State, Mode: r.Mode, View: r.View, Cut: r.Cut}) // a retry takes in nothing new
	case k.hasPreStepHooks() && (r.Compacted || r.Overflows > 0):
		k.openStep() // the step's hooks have run, so a steer waits for the next
	case steer != nil:
		k.admit(steer)
	default:
		k.openStep()
	}
}

// openStep writes the ledger and asks, unless the window must be compacted first.
func (k *kernel) openStep() {
	p := k.preparation()
	if p == nil {
		return
	}
	k.applyPreparation(p)
	if k.Turn.Stopping != nil {
		return
	}
	blocks := append(slices.Clip(p.Blocks), k.catalogue(p.Skills)...)
	e := journal.StepStarted{State: k.Turn.State}
	e.State.ContextPressure = k.fractionOf(measure(k.request()), k.model().ContextWindow)
	e.State = e.State.Clamped()
	mode, advice := k.mode(e.State.ContextPressure)
	change, err := k.reconcile(k.blocks(k.Window.Context, append(blocks, advice...)), p.View)
	if err != nil {
		k.rollBackAndFail("context_too_large", err.Error())
		return
	}
	next, _ := k.Window.Ledger.Apply(change) // it was made from this revision
	req := k.requestHead()
	req.Messages = next.Project(k.Window.Items) // what a hook leaves out still fills the window
	r := k.Turn.Request
	switch cut, ok := k.chooseCut(measure(req)); {
	case ok && r.Overflows <= maxOverflows:
		e.Mode, e.Cut = mode, cut
		k.requestModel(e)
	case r.Overflow != "":
		k.rollBackAndFail("context_overflow", r.Overflow)
	default:
		e.Mode, e.Ledger, e.View = mode, change, p.View
		k.requestModel(e)
	}
}

// requestModel commits to a request: for a summary if e has a cut, else for the reply.
func (k *kernel) requestModel(e journal.StepStarted) {
	t := k.Turn
	e.Turn, e.Step, e.Attempt = t.ID, t.Steps+1, t.Request.Attempts+1
	e.Stream = t.Stream && e.Cut.Count == 0
	k.Emit(&e)
	action := &ModelRequest{Turn: e.Turn, Step: e.Step, Attempt: e.Attempt}
	if e.Stream {
		action.Stream = k.Seq
	}
	if e.Cut.Count > 0 {
		action.Request = k.summaryRequest(e.Cut)
	} else {
		action.Request = k.request()
	}
	k.plan.Start = append(k.plan.Start, action)
}

// ModelResult is the result of a ModelRequest: a reply, or the reason that there is none.
type ModelResult struct {
	Reply model.Reply
	Err   *model.Error
	// Jitter, from 0 up to 1, spreads the retries of many branches.
	Jitter float64
}

// ID implements Result.
func (*ModelResult) ID() string { return modelActionID }

func (r *ModelResult) record(k *kernel) {
	switch t := k.Turn; {
	case t == nil || !t.Request.Open: // the turn was aborted under the request
	case r.Err == nil && t.Request.Cut.Count > 0:
		k.recordSummary(r.Reply)
	case r.Err == nil:
		k.recordReply(r.Reply)
	case t.Stopping == nil:
		k.recordFailure(r.Err, r.Jitter)
	}
}

// recordFailure defers a step whose request failed, or gives up.
func (k *kernel) recordFailure(err *model.Error, jitter float64) {
	r, busy := k.Turn.Request, err.Kind == model.Busy
	backoff := ident.Backoff(r.Deferrals, time.Second, 5*time.Minute)
	wait := max(err.RetryAfter, backoff/2+time.Duration(jitter*float64(backoff/2)))
	switch {
	case err.Kind == model.Misconfigured:
		k.fail("model_rejected", "%s", err.Message)
	case r.Cut.Count > 0 && (err.Kind == model.Rejected || err.Kind == model.Overflow):
		k.recordSummary(model.Reply{})
	case err.Kind == model.Rejected:
		k.rollBackAndFail("model_rejected", err.Message)
	case err.Kind == model.Overflow:
		e := &journal.StepOverflowed{Turn: k.Turn.ID, Reason: cmp.Or(err.Message, "the request is too long for the model")}
		if b := measure(k.request()); b.media == 0 {
			e.Tokens = estimateTokens(b.size, k.Window.TokenCount)
		}
		k.Emit(e)
	case !busy && r.Attempts >= maxAttempts:
		k.fail("model_unavailable", "the model failed %d times; the last: %s", r.Attempts, err.Message)
	case wait > maxBusyWait || r.Deferrals > 0 && k.Time.Add(wait).Sub(r.Since) > maxBusyWait:
		k.fail("model_unavailable", "the provider would not take the request within %s: %s", maxBusyWait, err.Message)
	default:
		until := k.Time.Add(wait).Truncate(time.Millisecond)
		k.Emit(&journal.StepDeferred{Turn: k.Turn.ID, Reason: err.Message, Until: until, Busy: busy, Timer: wait > maxIdleWait})
	}
}
