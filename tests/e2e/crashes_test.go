package e2e_test

import (
	"context"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine/model"
)

// shortLease is soon over, and still outlasts the pauses of a busy machine.
const shortLease = 3 * time.Second

func TestAToolThatOutlastsTheLeaseRunsOnce(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent)
		w.model.play(calls(call("mail", "{}")), says("done"))
		release := w.tools.hold("mail")
		turn := w.send("s", "go")
		w.awaitCalls("mail", 1)
		time.Sleep(2 * shortLease) // the queue keeps its own time
		release()
		w.answer(turn)
		w.ran("mail", "{}")
		equal(w, "results", w.said("s", "tool"), []string{"mail: {}"})
	}, withLease(shortLease))
}

func TestSIGKILLInsideAToolRepeatsOnlyWhatIsIdempotent(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(`
model:
  provider: scripted
  script:
    - steps:
        - {calls: [{tool: mail}, {tool: save}], ignore_errors: true}
        - say: done
tools:
  - {name: mail, http: {url: $TOOLS/mail}}
  - {name: save, http: {url: $TOOLS/save}, idempotent: true}
policy: {default: allow}`)
		w.tools.hold("mail")
		release := w.tools.hold("save")
		turn := w.send("s", "go")
		w.awaitCalls("mail", 1)
		w.awaitCalls("save", 1)
		w.stop()
		release()
		w.start()

		equal(w, "answer", w.answer(turn), "done")
		results := w.said("s", "tool")
		w.contains(results[0], "Outcome unknown")
		equal(w, "the repeated call's result", results[1], "save: {}")
		w.ran("save", "{}", "{}")
		saves := w.tools.calls("save")
		equal(w, "its key", saves[1].header.Get("Idempotency-Key"), saves[0].header.Get("Idempotency-Key"))

		// Policy allows mail, but this one may have gone out already.
		w.send("s", "try again")
		w.contains(w.pending("s", 1)[0].Warning, "unknown")
		w.ran("mail", "{}")
	}, asProcess, withLease(shortLease))
}

func TestSIGKILLDuringAnApprovalLosesNothing(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushShop()
		turn := w.send("s", refundRequest)
		a := w.pending("s", 1)[0]
		queued := w.send("s", "hello")
		w.restart()

		equal(w, "the approval", w.pending("s", 1)[0], a)
		w.decide(a, approve)
		equal(w, "answer", w.answer(turn), refundAnswer)
		w.answer(queued)
		w.ran("lookup_order", lookupInput)
		w.ran("refund", refundInput)
		equal(w, "events", w.events("s", "approval."), []string{"approval.requested", "approval.resolved"})
	}, asProcess, withLease(shortLease))
}

func TestAStepThatKillsEveryWorkerFailsItsTurn(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent)
		turn := w.send("s", "go")
		for range 5 {
			ctx, kill := context.WithCancel(w.ctx)
			w.model.answer(func(model.Request) model.Message {
				kill()
				<-w.ctx.Done()
				return says("too late")
			})
			w.invokeRun(ctx)
			kill()
		}
		w.invokeRun(w.ctx)
		failed := w.notified("turn.failed").Turn
		equal(w, "the failure", []string{failed.ID, failed.Error.Code}, []string{turn.ID, "step_crashed"})
		w.contains(failed.Error.Message, "5 times")
		equal(w, "requests to the model", len(w.model.requests()), 5)
	}, byHand)
}
