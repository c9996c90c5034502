package e2e_test

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
)

const echoAgent = `model: {provider: scripted, script: [{say: "re: {{input}}"}]}`

func TestOverlappingRetriesMakeOneTurn(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(echoAgent)
		turns, errs := make([]engine.Turn, 6), make([]error, 6)
		var clients sync.WaitGroup
		for i := range turns {
			clients.Go(func() { turns[i], errs[i] = w.api.Send(w.ctx, "s", turnRequest("once", "hello")) })
		}
		clients.Wait()
		w.ok(errors.Join(errs...))
		for _, turn := range turns {
			equal(w, "answer", w.answer(turn), "re: hello")
		}
		_, err := w.api.Send(w.ctx, "s", turnRequest("once", "something else"))
		w.refused(err, http.StatusConflict)
		equal(w, "events", w.events("s", "turn."), []string{"turn.queued", "turn.started", "turn.completed"})
	})
}

func TestMessagesCloseTogetherAreAnsweredInOrder(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(`model: {provider: scripted, script: [{steps: [{say: "re: {{input}}", delay: 50ms}]}]}`)
		w.send("s", "one")
		time.Sleep(20 * time.Millisecond)
		w.ask("s", "two")
		for _, input := range []string{"three", "four", "five"} {
			w.enqueue(w.stack.Queues.Turns, "s", encode(map[string]string{"session_id": "s", "input": input}))
		}
		for range 5 {
			w.notified("turn.completed")
		}
		equal(w, "answers", w.said("s", "assistant"), []string{"re: one", "re: two", "re: three", "re: four", "re: five"})
	})
}

func TestTurnsQueueBehindOneThatWaits(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushShop()
		first, err := w.api.Wait(w.ctx, "s", w.send("s", refundRequest).ID)
		w.ok(err)
		second, third := w.send("s", "never mind"), w.send("s", "hello")
		w.cancel(second)
		w.await(second, "cancelled")
		equal(w, "the statuses", []string{w.refresh(first).Status, w.refresh(third).Status}, []string{"waiting", "queued"})

		w.decide(w.pending("s", 1)[0], approve)
		w.answer(third)
		equal(w, "the first answer", w.refresh(first).Output, refundAnswer)
		equal(w, "inputs", w.said("s", "user"), []string{refundRequest, "hello"})
	})
}

func TestCancelWithdrawsTheApproval(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushShop()
		turn := w.send("s", refundRequest)
		a := w.pending("s", 1)[0]
		w.cancel(turn)
		equal(w, "the cancelled turn", w.notified("turn.cancelled").Turn.ID, turn.ID)
		equal(w, "the approval", w.notified("approval.resolved").Approval.Status, "cancelled")
		w.pending("s", 0)
		_, err := w.api.Decide(w.ctx, a.ID, approve)
		w.refused(err, http.StatusConflict)

		w.ask("s", "hello")
		w.contains(w.said("s", "tool")[1], "cancelled")
		w.ran("refund")
	})
}

func TestCancelInterruptsARunningTool(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent)
		w.model.play(calls(call("mail", "{}")), says("done"))
		w.tools.hold("mail")
		turn := w.send("s", "go")
		w.awaitCalls("mail", 1)
		w.cancel(turn)
		w.await(turn, "cancelled")
		w.contains(w.said("s", "tool")[0], "Outcome unknown")
		equal(w, "requests to the model", len(w.model.requests()), 1)
	})
}

func TestStepLimitFailsTheTurnAndNotTheSession(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent + "limits: {steps: 3}")
		w.model.play(calls(call("mail", "{}")))
		w.send("s", "go")
		equal(w, "error", w.notified("turn.failed").Turn.Error.Code, "step_limit")
		w.ran("mail", "{}", "{}", "{}")
		w.model.play(says("done"))
		equal(w, "the next answer", w.ask("s", "stop"), "done")
		equal(w, "results", len(w.said("s", "tool")), 3)
	})
}

func TestATurnKeepsItsGenerationAcrossAPush(t *testing.T) {
	scenario(t, func(w *world) {
		old := w.push(gatedAgent + "instructions: old")
		w.model.play(calls(pay(5)), says("done"))
		turn := w.send("s", "go")
		a := w.pending("s", 1)[0]
		queued := w.send("s", "again")
		current := w.push(strings.ReplaceAll(gatedAgent, "$TOOLS/pay", "$TOOLS/pay2") + "  default: allow\ninstructions: new")
		w.restart()

		w.decide(a, approve)
		equal(w, "generations", []string{w.await(turn, "completed").Generation, w.await(queued, "completed").Generation}, []string{old, current})
		w.ran("pay", amount(5))
		w.ran("pay2", amount(5))
		var prompts []string
		for _, req := range w.model.requests() {
			prompts = append(prompts, req.System)
		}
		equal(w, "instructions", prompts, []string{"old", "old", "new", "new"})
	})
}

func TestSessionsOfOneProcessShareNothing(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent)
		w.model.answer(func(req model.Request) model.Message {
			last := req.Messages[len(req.Messages)-1]
			if last.Role == model.User {
				return calls(call("mail", encode(map[string]string{"to": last.Text()})))
			}
			return says(last.Text())
		})
		var turns []engine.Turn
		for _, name := range []string{"apple", "birch", "apple", "birch"} {
			req := turnRequest("", name)
			req.User = name
			turn, err := w.api.Send(w.ctx, name, req)
			w.ok(err)
			turns = append(turns, turn)
		}
		for _, turn := range turns {
			w.contains(w.answer(turn), turn.SessionID)
		}
		for _, req := range w.model.requests() {
			if text := req.System + encode(req.Messages); strings.Contains(text, "apple") == strings.Contains(text, "birch") {
				w.Errorf("want a request of one session, got %s", text)
			}
		}
		keys := map[string]bool{}
		for _, c := range w.tools.calls("mail") {
			w.contains(c.body, `"`+c.header.Get("Tarry-Session")+`"`, `"`+c.header.Get("Tarry-User")+`"`)
			keys[c.header.Get("Idempotency-Key")] = true
		}
		equal(w, "distinct idempotency keys", len(keys), len(turns))
	})
}

func TestADeletedSessionLeavesNothingToItsSuccessor(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushShop()
		_, err := w.api.Send(w.ctx, "s", turnRequest("first", refundRequest))
		w.ok(err)
		a := w.pending("s", 1)[0]
		w.ok(w.api.Do(w.ctx, http.MethodDelete, "/v1/sessions/s", nil, nil))

		_, err = w.api.Messages(w.ctx, "s")
		w.refused(err, http.StatusNotFound)
		_, err = w.api.Decide(w.ctx, a.ID, approve)
		w.refused(err, http.StatusNotFound)
		w.eventually("its approvals to go", func() bool { return len(w.approvals("", "")) == 0 })

		turn, err := w.api.Send(w.ctx, "s", turnRequest("first", "hello"))
		w.ok(err)
		w.answer(turn)
		equal(w, "inputs", w.said("s", "user"), []string{"hello"})
		w.ran("refund")
	})
}
