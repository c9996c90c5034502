package kernel_test

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
)

// printf adds a line of output, which names its branch unless that is the current one.
// No line quotes what the host tells a model, so that can be reworded freely.
func (w *world) printf(b *branch, format string, args ...any) {
	line := strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
	if strings.HasPrefix(format, " ") {
		line = "  " + line
	} else if b != w.branch {
		line = "[" + b.label + "] " + line
	}
	w.out = append(w.out, line)
}

func when(set bool, word string) string {
	if set {
		return word
	}
	return ""
}

func (w *world) printCommit(_ context.Context, before, after *journal.State, events []journal.Event) {
	if _, ok := events[0].(*journal.EffectsDone); ok {
		return
	}
	b := w.branchOf(after.Name)
	w.printf(b, "commit")
	for _, e := range events {
		w.printf(b, " %s %s", reflect.TypeOf(e).Elem().Name(), w.describe(before, e))
	}
}

func (w *world) describe(before *journal.State, e journal.Event) string {
	switch e := e.(type) {
	case *journal.TurnQueued:
		return w.callName(e.Turn) + when(e.Steers != "" && !e.Interrupts, " steers "+e.Steers) + when(e.Interrupts, " interrupts "+e.Steers)
	case *journal.TurnStarted:
		return w.callName(e.Turn)
	case *journal.Steered:
		return w.callName(e.Turn)
	case *journal.TurnStopping:
		return fmt.Sprintf("%s %s %s", w.callName(e.Turn), e.Status, e.Code)
	case *journal.TurnEnded:
		return w.describeOutcome(e.Outcome) + when(e.Inherited, " inherited")
	case *journal.StepStarted:
		return fmt.Sprintf("step=%d attempt=%d", e.Step, e.Attempt) + when(e.Cut.Count > 0, " for a summary") + when(e.Probe, " probe")
	case *journal.GateClosed:
		return fmt.Sprint(e.Turn, " at ", e.Gate, " for ", w.now.Sub(e.Since))
	case *journal.Probed:
		return when(e.Refused, "refused") + when(!e.Refused, "taken")
	case *journal.ModelSwitched:
		return e.Model
	case *journal.StepDeferred:
		return fmt.Sprint("for ", e.Until.Sub(w.now), when(e.Busy, " busy"))
	case *journal.StepReplied:
		text := ""
		for i, id := range e.CallIDs {
			w.calls = append(w.calls, id)
			text += " " + w.callName(id) + "=" + e.Message.Calls[i].Name
		}
		return text
	case *journal.CallStarted:
		w.started[e.Call] = true
		return fmt.Sprintf("%s attempt=%d", w.callName(e.Call), e.Attempt)
	case *journal.CallDeferred:
		return fmt.Sprint(w.callName(e.Call), " for ", e.Until.Sub(w.now), when(e.NotDone, " not done"))
	case *journal.CallParked:
		return w.callName(e.Call) + " " + string(e.Mode)
	case *journal.CallFinished:
		return w.callName(e.Call) + " " + w.describeResult(e)
	case *journal.QuestionOpened:
		q := e.Question
		return fmt.Sprintf("%s %s %s", w.callName(q.Call), q.Kind, q.Resource) + when(q.Rememberable, " rememberable") + when(q.Warning != "", " with a warning")
	case *journal.QuestionAnswered:
		return fmt.Sprintf("%s %s %s", w.callName(before.Question(e.ID).Call), e.Answer.Status, e.Answer.Input) + when(e.Answer.Remember, " remembered")
	case *journal.QuestionRegistered:
		return w.callName(e.Question.Call)
	case *journal.QuestionSettled:
		return w.callName(before.Question(e.ID).Call) + " " + string(e.Answer.Status)
	case *journal.QuestionIntercepted:
		return string(e.Answer.Status)
	case *journal.ChildAssigned:
		return fmt.Sprintf("%s share=%d", w.callName(e.Call), e.Mandate.Budget.Tokens)
	case *journal.ChildCancelled:
		return w.callName(e.Turn)
	case *journal.ChildReported:
		return w.describeOutcome(e.Outcome)
	case *journal.Compacted:
		return string(e.Reason)
	case *journal.RolledBack:
		return fmt.Sprintf("dropped=%d replaced=%d", len(e.Drop), len(e.Replace))
	}
	return ""
}

func (w *world) describeOutcome(o journal.Outcome) string {
	return fmt.Sprintf("%s %s %s", w.callName(o.Turn), o.Status, o.Code) +
		when(o.Output != "", fmt.Sprintf(" %.30q", o.Output)) + when(o.Usage.Tokens() > 0, fmt.Sprint(" tokens=", o.Usage.Tokens()))
}

func (w *world) describeResult(e *journal.CallFinished) string {
	switch {
	case len(e.Unknown) > 0:
		return "outcome unknown"
	case !w.started[e.Call]:
		return "not run" + when(e.RepeatsDenied, ", already denied")
	case e.IsError:
		return "error"
	}
	return "ok"
}

func (w *world) printPlan(plan kernel.Plan) {
	for _, action := range plan.Start {
		switch a := action.(type) {
		case *kernel.ModelRequest:
			w.printf(w.branch, "plan: request %s", when(a.Request.Summary, "a summary")+when(!a.Request.Summary, "a reply"))
		case *kernel.ToolRun:
			w.printf(w.branch, "plan: run %s %s %s %s", w.callName(a.ID()), a.Call.Name, a.Call.Input, when(a.Try.InDoubt, "resent"))
		default:
			w.printf(w.branch, "plan: %T", a)
		}
	}
	if plan.Interrupt {
		w.printf(w.branch, "plan: interrupt what is in flight")
	}
	if plan.AtGate {
		w.printf(w.branch, "plan: join the line")
	}
	if plan.HandOver {
		w.printf(w.branch, "plan: hand over")
	}
	if plan.Until.After(w.now) {
		w.printf(w.branch, "plan: advance in %s", plan.Until.Sub(w.now))
	}
}

func (w *world) printEffect(b *branch, f journal.Effect) {
	switch {
	case f.Announce != nil:
		w.printf(b, "effect: announce %s", f.Announce.Turn)
	case f.Publish != nil:
		w.printf(b, "effect: publish %s %s", w.callName(f.Publish.Call), f.Publish.Status())
	case !f.WakeAt.IsZero():
		w.printf(b, "effect: wake in %s", f.WakeAt.Sub(w.now))
	default:
		w.printf(b, "effect: %+v", f)
	}
}

func (w *world) printWindow() {
	if summary := w.state.Window.Summary; summary != "" {
		w.printf(w.branch, "(a summary)")
	}
	for _, item := range w.state.Window.Items {
		switch m := item.Message; {
		case strings.HasPrefix(m.Text(), "<tarry-notice>"):
			w.printf(w.branch, "(a notice)")
		case m.CallID != "":
			w.printf(w.branch, "tool: result of %s", w.callName(m.CallID))
		case len(m.Calls) > 0:
			w.printf(w.branch, "assistant: calls=%d", len(m.Calls))
		default:
			w.printf(w.branch, "%s: %.30s", m.Role, m.Text())
		}
	}
}
