package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
)

// gatedAgent may send mail as it likes, and must ask before it pays.
const gatedAgent = `
model: {provider: fake}
tools:
  - {name: mail, http: {url: $TOOLS/mail}}
  - name: pay
    input_schema: {type: object, properties: {amount: {type: number}}, required: [amount]}
    http: {url: $TOOLS/pay}
policy:
  allow: [mail]
`

func amount(n int) string { return fmt.Sprintf(`{"amount":%d}`, n) }

func pay(n int) model.Call { return call("pay", amount(n)) }

func TestACallBesideAGatedOneRunsOnceAndKeepsItsPlace(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent)
		step := calls(pay(5), call("mail", "{}"))
		step.Native = &model.Native{Source: "fake", Data: `{"signature": "<é>"}`}
		w.model.play(step, says("done"))
		turn := w.send("s", "go")
		a := w.pending("s", 1)[0]
		w.eventually("mail's result", func() bool { return len(w.events("s", "call.completed")) == 1 })
		w.restart()

		w.decide(a, approve)
		w.answer(turn)
		w.ran("mail", "{}")
		w.ran("pay", amount(5))
		equal(w, "results", texts(w.model.shown(model.Tool)), []string{"pay: " + amount(5), "mail: {}"})
		equal(w, "the provider's own fields", w.model.shown(model.Assistant)[0].Native, step.Native)
		equal(w, "requests to the model", len(w.model.requests()), 2)
	})
}

func TestGatedCallsOfOneStepAreDecidedInAnyOrder(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent)
		w.model.play(calls(pay(1), pay(2), pay(3)), says("done"))
		turn := w.send("s", "go")
		asked := w.pending("s", 3)
		slices.SortFunc(asked, func(a, b engine.Approval) int { return slices.Compare(a.Input, b.Input) })

		w.decide(asked[2], approve)
		w.awaitCalls("pay", 1)
		w.decide(asked[0], deny)
		equal(w, "still pending", w.pending("s", 1)[0].ID, asked[1].ID)
		equal(w, "requests to the model", len(w.model.requests()), 1)
		w.decide(asked[1], approve)
		w.answer(turn)

		w.ran("pay", amount(3), amount(2))
		results := texts(w.model.shown(model.Tool))
		w.contains(results[0], "denied")
		equal(w, "the other results", results[1:], []string{"pay: " + amount(2), "pay: " + amount(3)})
	})
}

func TestAnEditRunsInPlaceOfTheOriginalAndTheModelIsTold(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent)
		w.model.play(calls(pay(500)), calls(pay(500)), says("done"))
		turn := w.send("s", "go")
		a, edit := w.pending("s", 1)[0], approve
		edit.Input = json.RawMessage(`{"amount":"fifty"}`)
		_, err := w.api.Decide(w.ctx, a.ID, edit)
		w.contains(fmt.Sprint(err), "amount")
		edit.Input = json.RawMessage(amount(50))
		w.decide(a, edit)

		// The model tries the original again, and the reviewer is warned.
		w.eventually("the repeat", func() bool { return len(w.events("s", "approval.requested")) == 2 })
		w.contains(w.model.shown(model.Tool)[0].Text(), "changed", amount(500), "pay: "+amount(50))
		w.eventually("the repeat to be listed", func() bool { return len(w.approvals("s", "")) == 2 })
		repeat := w.pending("s", 1)[0]
		w.contains(repeat.Warning, amount(50))
		w.decide(repeat, deny)
		w.answer(turn)
		w.ran("pay", amount(50))
	})
}

func TestADenialIsAPersonsDecisionAndRepeatsAreCapped(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent + "loop_guard: false")
		w.model.play(calls(pay(5)))
		turn := w.send("s", "go")
		w.decide(w.pending("s", 1)[0], deny)
		equal(w, "error", w.await(turn, "failed").Error.Code, "denied_repeatedly")
		w.contains(w.said("s", "tool")[0], "a person", "denied", deny.Reason)
		equal(w, "times that a person was asked", len(w.events("s", "approval.requested")), 1)
		w.ran("pay")
	})
}

func TestADeniedRefundIsExplained(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushShop()
		turn := w.send("s", refundRequest)
		equal(w, "status", w.decide(w.pending("s", 1)[0], deny).Status, "denied")
		w.contains(w.answer(turn), "could not", deny.Reason)
		w.ran("refund")
	})
}

func TestAnUnansweredApprovalExpires(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent + "  approval_timeout: 1s")
		w.model.play(calls(pay(5)), says("done"))
		w.send("s", "go")
		// Nothing reads the turn meanwhile, so only the timer can move it.
		a := w.notified("approval.resolved").Approval
		equal(w, "status", a.Status, "expired")
		w.notified("turn.completed")
		w.contains(w.said("s", "tool")[0], "Not run", "in time")
		_, err := w.api.Decide(w.ctx, a.ID, approve)
		w.refused(err, http.StatusConflict)
		w.ran("pay")
	})
}

func TestPolicyLooksAtTheArguments(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent + `
  default: allow
  ask: [{match: pay, when: {properties: {amount: {minimum: 100}}}}]
  deny: [{match: pay, when: {properties: {amount: {minimum: 1000}}}}]`)
		w.model.play(calls(pay(1)), calls(pay(1000)), calls(pay(100)), says("done"))
		turn := w.send("s", "go")
		a := w.pending("s", 1)[0]
		equal(w, "the gated call", string(a.Input), amount(100))
		w.decide(a, approve)
		w.answer(turn)
		w.ran("pay", amount(1), amount(100))
		w.contains(w.said("s", "tool")[1], "policy forbids")
	})
}
