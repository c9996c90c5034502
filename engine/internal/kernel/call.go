package kernel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/schema"
	"github.com/tarry-run/tarry/engine/tool"
)

const (
	// maxParallel is how many calls of a step run at once.
	maxParallel = 32
	// maxResends is how often an idempotent call goes out if its answer is lost.
	maxResends = 3
	// resultShare is the part of the window for one step's results, and
	// minResult the bytes that each is shown in any case.
	resultShare = 0.25
	minResult   = 2 << 10
)

// Run carries out a call.
type Run struct {
	Tool *agent.Tool
	Call tool.Call
	// Limit is the size of a result that the model will be shown whole.
	Limit int
	Rules Rules
	// Resent means that an earlier try may have taken effect.
	Resent bool
	// Ceiling names the session's tools, for a built-in.
	Ceiling []string
}

// ID implements Action.
func (r *Run) ID() string { return r.Call.ID }

// open returns copies of the step's calls that have no result.
func open(t *journal.Turn) []journal.Call {
	return slices.DeleteFunc(slices.Clone(t.Calls), func(c journal.Call) bool { return c.Result != nil })
}

// dispatch moves each call of the step on, independently of its siblings.
func (k *kernel) dispatch() {
	if !k.screen() {
		return
	}
	for _, c := range open(k.Turn) {
		t, _ := k.Agent.Tool(c.Asked.Name) // a call to any other was answered with the reply
		switch {
		case k.Turn.Stopping != nil:
			return
		case k.flying(c.ID), c.Open() != nil:
		case c.Supplied != nil:
			k.checkSupplied(c)
		case c.Awaits != nil:
			k.unanswered(c)
		case c.Parked != nil:
			if joined(k.State, c.Parked) {
				k.resume(c)
			}
		case c.Attempts > 0 && !t.Idempotent:
			k.lose(c, "its worker stopped while it was running")
		case c.Attempts >= maxAttempts:
			k.fail("step_crashed", "%s was started %d times, and its worker died each time", t.Name, c.Attempts)
		case c.Attempts > 0:
			k.start(c, t)
		case c.Question == nil:
			k.gate(c, t)
		case c.Question.Status() == journal.Approved:
			k.start(c, t)
		default:
			k.decline(c, declined(c.Question))
		}
	}
}

// start commits to running a call, if this worker can take it on.
func (k *kernel) start(c journal.Call, t *agent.Tool) {
	if t.Client {
		k.await(c, journal.ToolResult, t.ResultTimeout)
		return
	}
	if t.Builtin && k.perform(c) || len(k.Flying)+len(k.plan.Start) >= maxParallel || !k.fits(t.Timeout+k.postExecuteTime()) {
		return
	}
	k.begin(&c)
	call := tool.Call{
		ID: c.ID, Name: t.Name, Input: json.RawMessage(c.Input()),
		Tenant: k.Session.Tenant, User: k.Session.User, Session: k.Session.ID,
	}
	if c.Question != nil {
		call.Approval = c.Question.ID
	}
	run := &Run{Tool: t, Call: call, Limit: k.resultLimit(), Rules: k.Rules, Resent: c.Attempts > 1}
	if t.Builtin {
		run.Ceiling = k.ceiling()
	}
	k.plan.Start = append(k.plan.Start, run)
}

func (k *kernel) begin(c *journal.Call) {
	c.Attempts++
	k.Emit(&journal.CallStarted{Turn: k.Turn.ID, Call: c.ID, Name: c.Asked.Name, Input: c.Input(), Attempt: c.Attempts})
}

// resultLimit shares out the room that one step's results may take.
func (k *kernel) resultLimit() int {
	if k.Agent == nil { // the turn is being aborted
		return minResult
	}
	window := min(k.Agent.Model.ContextWindow, cmp.Or(k.Window.TooMany, math.MaxInt))
	return max(minResult, int(resultShare*bytesPerToken*float64(window))/max(1, len(k.Turn.Calls)))
}

// Returned is the result of a Run.
type Returned struct {
	Call   string
	Result tool.Result
	// Lost means that the call may or may not have taken effect. The result's
	// content is then the cause.
	Lost bool
	// Later means that the result will come by callback.
	Later bool
	// EndsTurn makes the result the turn's answer.
	EndsTurn bool
}

// ID implements Result.
func (r *Returned) ID() string { return r.Call }

func (r *Returned) record(k *kernel) {
	c := k.Call(r.Call)
	if c == nil || c.Supplied != nil {
		return
	}
	t, _ := k.Agent.Tool(c.Asked.Name)
	switch {
	case r.Later && k.Turn.Stopping == nil:
		k.pose(*c, journal.Question{ID: c.ID, Kind: journal.Callback}, t.ResultTimeout)
	case r.Later:
		k.lose(*c, "the tool took it on, and then the turn stopped")
	case !r.Lost || t.ReadOnly:
		k.finish(*c, journal.CallFinished{Content: r.Result.Content, IsError: r.Result.IsError || r.Lost, EndsTurn: r.EndsTurn})
	case t.Idempotent && c.Attempts < maxResends && k.Turn.Stopping == nil:
		// Left open, so dispatch sends it again under the same key. The model's
		// own repeat would carry a new one.
	default:
		k.lose(*c, r.Result.Content)
	}
}

// abandon answers a call that its stopping turn will not see through.
func (k *kernel) abandon(c journal.Call) {
	switch {
	case c.Supplied != nil:
		k.finish(c, journal.CallFinished{Content: Withheld, IsError: true})
	case c.Parked != nil:
		k.resume(c)
	case c.Awaits != nil:
		k.unanswered(c)
	case c.Attempts > 0:
		k.lose(c, "the turn stopped while it was running")
	case k.Turn.Stopping.Status == journal.Cancelled:
		k.refuse(c, "Not run: the turn was cancelled.")
	default:
		k.refuse(c, "Not run: "+k.Turn.Stopping.Message+".")
	}
}

// lose answers a call whose outcome nobody knows.
func (k *kernel) lose(c journal.Call, cause string) {
	k.finish(c, journal.CallFinished{
		Content: fmt.Sprintf("Outcome unknown: %s. The call may or may not have taken effect. "+
			"Find out which before you go on; making the same call again needs a person's approval.", cause),
		IsError: true,
		Unknown: slices.Compact([]string{digest(c.Asked.Name, c.Asked.Input), digest(c.Asked.Name, c.Input())}),
	})
}

// refuse answers a call without running it.
func (k *kernel) refuse(c journal.Call, why string) {
	k.finish(c, journal.CallFinished{Content: why, IsError: true})
}

// decline is refuse for a call that people did not let run, which is no failure
// of the model's or of the tool's.
func (k *kernel) decline(c journal.Call, why string) {
	k.finish(c, journal.CallFinished{Content: why, IsError: true, Weight: journal.Weightless})
}

func (k *kernel) finish(c journal.Call, e journal.CallFinished) {
	e.Turn, e.Call, e.Name = k.Turn.ID, c.ID, c.Asked.Name
	var preface string
	if c.Warning != "" {
		preface = "Warning: " + c.Warning + "\n\n"
	}
	if c.Edited() && c.Attempts > 0 {
		preface += edited(c)
	}
	if preface = text(preface); e.EndsTurn {
		e.Preface = len(preface)
	}
	if !e.IsError && c.Attempts > 0 && k.Agent != nil {
		if t, _ := k.Agent.Tool(c.Asked.Name); !t.ReadOnly {
			e.Weight = journal.Changing
		}
	}
	e.Content = preface + text(e.Content)
	if limit := k.resultLimit(); len(e.Content) > limit {
		e.Shown = builtin.Boundary(e.Content, limit)
		e.More = builtin.More(k.Seq+1)(e.Shown, len(e.Content))
	}
	k.Emit(&e)
}

// digest is the same for two calls that mean the same, however they are spelt.
func digest(tool, input string) string { return ident.Derive(tool, schema.Canonical(input)) }
