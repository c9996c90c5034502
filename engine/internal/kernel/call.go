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

// ToolRun carries out a call.
type ToolRun struct {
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
func (r *ToolRun) ID() string { return r.Call.ID }

// openCalls returns copies of the step's calls that have no result.
func openCalls(t *journal.Turn) []journal.StepCall {
	return slices.DeleteFunc(slices.Clone(t.Calls), func(c journal.StepCall) bool { return c.Result != nil })
}

// dispatch moves each call of the step on, independently of its siblings.
//
// A call that has attempts, and neither is in flight nor waits for anything, was left
// by a worker that died or lost its answer. Only an idempotent one is sent again.
func (k *kernel) dispatch() {
	if calls := k.awaitingScreen(); len(calls) > 0 {
		k.requestScreen(calls)
		return
	}
	k.applyScreenings()
	for _, c := range openCalls(k.Turn) {
		t, _ := k.Agent.Tool(c.Requested.Name) // a call to any other was answered with the reply
		switch {
		case k.Turn.Stopping != nil:
			return
		case k.inFlight(c.ID), c.Open() != nil: // its result or its answer is still to come
		case c.Supplied != nil:
			k.startPostExecute(c)
		case c.Awaits != nil:
			k.finishUnanswered(c)
		case c.Parked != nil:
			if waitOver(k.State, c.Parked) {
				k.finishParked(c)
			}
		case c.Attempts > 0 && !t.Idempotent:
			k.finishUnknown(c, "its worker stopped while it was running")
		case c.Attempts >= maxAttempts:
			k.fail("step_crashed", "%s was started %d times, and its worker died each time", t.Name, c.Attempts)
		case c.Attempts > 0:
			k.start(c, t)
		case c.Approval == nil:
			k.authorize(c, t)
		case c.Approval.Status() == journal.Approved:
			k.start(c, t)
		default:
			k.decline(c, declinedMessage(c.Approval))
		}
	}
}

// start begins a call that policy has let through. If this worker cannot take it on,
// nothing is recorded, and the call is decided afresh next time.
func (k *kernel) start(c journal.StepCall, t *agent.Tool) {
	switch {
	case t.Client:
		k.awaitResult(c, journal.KindToolResult, t.ResultTimeout)
	case t.Builtin && inJournal[t.Name] != nil:
		inJournal[t.Name](k, c)
	case len(k.InFlight)+len(k.plan.Start) >= maxParallel: // the next result makes room
	case t.Timeout+k.postExecuteTime() > k.TimeLeft:
		k.plan.HandOver = true
	default:
		k.startRun(c, t)
	}
}

// startRun records the intent and plans the run, which begins only after the commit.
func (k *kernel) startRun(c journal.StepCall, t *agent.Tool) {
	k.recordStart(&c)
	call := tool.Call{
		ID: c.ID, Name: t.Name, Input: json.RawMessage(c.Input()),
		Tenant: k.Session.Tenant, User: k.Session.User, Session: k.Session.ID,
	}
	if c.Approval != nil {
		call.Approval = c.Approval.ID
	}
	run := &ToolRun{Tool: t, Call: call, Limit: k.resultLimit(), Rules: k.Rules, Resent: c.Attempts > 1}
	if t.Builtin {
		run.Ceiling = k.permittedTools()
	}
	k.plan.Start = append(k.plan.Start, run)
}

// recordStart counts an attempt before it is made, so one that kills its worker counts too.
func (k *kernel) recordStart(c *journal.StepCall) {
	c.Attempts++
	k.Emit(&journal.CallStarted{Turn: k.Turn.ID, Call: c.ID, Name: c.Requested.Name, Input: c.Input(), Attempt: c.Attempts})
}

// resultLimit shares out the room that one step's results may take.
func (k *kernel) resultLimit() int {
	if k.Agent == nil { // the turn is being aborted
		return minResult
	}
	window := min(k.model().ContextWindow, cmp.Or(k.Window.OverflowTokens, math.MaxInt))
	return max(minResult, int(resultShare*bytesPerToken*float64(window))/max(1, len(k.Turn.Calls)))
}

// ToolResult is the result of a ToolRun.
type ToolResult struct {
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
func (r *ToolResult) ID() string { return r.Call }

func (r *ToolResult) record(k *kernel) {
	c := k.Call(r.Call)
	if c == nil || c.Supplied != nil {
		return
	}
	t, _ := k.Agent.Tool(c.Requested.Name)
	switch {
	case r.Later && k.Turn.Stopping == nil:
		k.openQuestion(*c, journal.Question{ID: c.ID, Kind: journal.KindCallback}, t.ResultTimeout)
	case r.Later:
		k.finishUnknown(*c, "the tool took it on, and then the turn stopped")
	case !r.Lost || t.ReadOnly:
		k.finish(*c, journal.CallFinished{Content: r.Result.Content, IsError: r.Result.IsError || r.Lost, EndsTurn: r.EndsTurn})
	case t.Idempotent && c.Attempts < maxResends && k.Turn.Stopping == nil:
		// Left open, so dispatch sends it again under the same key. The model's
		// own repeat would carry a new one.
	default:
		k.finishUnknown(*c, r.Result.Content)
	}
}

// abandon answers a call that its stopping turn will not see through.
func (k *kernel) abandon(c journal.StepCall) {
	switch {
	case c.Supplied != nil:
		k.finish(c, journal.CallFinished{Content: Withheld, IsError: true})
	case c.Parked != nil:
		k.finishParked(c)
	case c.Awaits != nil:
		k.finishUnanswered(c)
	case c.Attempts > 0:
		k.finishUnknown(c, "the turn stopped while it was running")
	case k.Turn.Stopping.Status == journal.Cancelled:
		k.refuse(c, "Not run: the turn was cancelled.")
	default:
		k.refuse(c, "Not run: "+k.Turn.Stopping.Message+".")
	}
}

// finishUnknown answers a call whose outcome nobody knows.
func (k *kernel) finishUnknown(c journal.StepCall, cause string) {
	k.finish(c, journal.CallFinished{
		Content: fmt.Sprintf("Outcome unknown: %s. The call may or may not have taken effect. "+
			"Find out which before you go on; making the same call again needs a person's approval.", cause),
		IsError: true,
		Unknown: slices.Compact([]string{digest(c.Requested.Name, c.Requested.Input), digest(c.Requested.Name, c.Input())}),
	})
}

// refuse answers a call without running it.
func (k *kernel) refuse(c journal.StepCall, why string) {
	k.finish(c, journal.CallFinished{Content: why, IsError: true})
}

// decline is refuse for a call that people did not let run, which is no failure
// of the model's or of the tool's.
func (k *kernel) decline(c journal.StepCall, why string) {
	k.finish(c, journal.CallFinished{Content: why, IsError: true, Impact: journal.ImpactNone})
}

// finish gives a call its result. The journal keeps all of it, and the window as much
// as resultLimit allows.
func (k *kernel) finish(c journal.StepCall, e journal.CallFinished) {
	e.Turn, e.Call, e.Name = k.Turn.ID, c.ID, c.Requested.Name
	var preface string
	if c.Warning != "" {
		preface = "Warning: " + c.Warning + "\n\n"
	}
	if c.Edited() && c.Attempts > 0 {
		preface += editPreface(c)
	}
	preface = validUTF8(preface)
	if e.EndsTurn {
		e.Preface = len(preface)
	}
	if !e.IsError && c.Attempts > 0 && k.Agent != nil {
		if t, _ := k.Agent.Tool(c.Requested.Name); !t.ReadOnly {
			e.Impact = journal.ImpactWrite
		}
	}
	e.Content = preface + validUTF8(e.Content)
	if limit := k.resultLimit(); len(e.Content) > limit {
		e.Shown = builtin.Boundary(e.Content, limit)
		e.More = builtin.More(k.Seq+1)(e.Shown, len(e.Content))
	}
	k.Emit(&e)
}

// digest is the same for two calls that mean the same, however they are spelt.
func digest(tool, input string) string { return ident.Derive(tool, schema.Canonical(input)) }
