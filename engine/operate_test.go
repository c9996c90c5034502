package engine_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/store"
)

const day = 24 * time.Hour

func (w *world) retry(id string) engine.Turn {
	w.Helper()
	turn := must(w.process().Retry(w.Context(), caller, main, id))(w)
	w.work()
	return w.turn(turn.ID)
}

func TestARetryGoesOnAndRepeatsNoCall(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", shopYAML+"limits: {steps: 1}")
		w.failed(w.say("1", "email {}; charge {}"), "step_limit")
		second := w.retry("1")
		w.failed(second, "step_limit")
		w.equal(w.retry("1").ID, second.ID)

		third := w.retry(second.ID)
		w.equal([]any{third.Output, w.ran()}, []any{"done: charge done", "email charge"})
		w.equal(len(w.messages()), 6) // the one input, two calls, their results and the answer
		_, err := w.process().Retry(w.Context(), caller, main, third.ID)
		w.refused(err, "turn_not_failed")
		_, err = w.process().Retry(w.Context(), caller, main, "none")
		w.refused(err, "turn_not_found")
	})
}

func TestARetrySendsAgainAnInputThatWasRefused(t *testing.T) {
	scenario(t, func(w *world) {
		w.refuse(model.Rejected, holding("email {}"))
		w.failed(w.say("1", "email {}"), "model_rejected")
		w.model = obey
		w.say("2", "hello")
		w.equal([]any{w.retry("1").Output, w.ran()}, []any{"done: email done", "email"})
	})
}

func TestATurnThatWasOvertakenIsNotRetried(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", shopYAML+"limits: {steps: 1}")
		w.failed(w.say("1", "email {}"), "step_limit")
		w.send("2", "hello")
		_, err := w.process().Retry(w.Context(), caller, main, "1")
		w.refused(err, "session_busy")
		w.work()
		_, err = w.process().Retry(w.Context(), caller, main, "1")
		w.refused(err, "turn_overtaken")
	})
}

func (w *world) sessions() int {
	return len(must(w.process().Sessions(w.Context(), caller, engine.Page{}))(w).Data)
}

func TestRetentionCountsFromTheLastUseOfAnyBranch(t *testing.T) {
	scenario(t, func(w *world) {
		w.say("1", "hello") // before the agent had a retention
		w.push("shop", shopYAML+"retention: 10d")
		w.say("2", "hello")
		must(w.process().CreateSession(w.Context(), caller, engine.SessionRequest{SessionFields: engine.SessionFields{Agent: "shop"}}))(w)
		w.later(9 * day)
		w.equal(w.sessions(), 2)
		must(w.process().Fork(w.Context(), caller, "s", engine.ForkRequest{Name: "side"}))(w)
		w.later(9 * day)
		w.equal(w.sessions(), 1)
		w.later(2 * day)
		w.equal(w.sessions(), 0)
	})
}

func TestRetentionSparesATurnThatWaits(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", shopYAML+"retention: 1m")
		w.say("1", `refund {"order":"1"}`)
		w.later(2 * time.Minute)
		w.equal(w.turn("1").Status, "waiting")

		must(w.decide(w.pending()[0].ID, "approve"))(w)
		w.work()
		w.push("shop", shopYAML)
		w.later(day)
		w.equal(w.sessions(), 1)
		w.push("shop", shopYAML+"retention: 1m")
		w.later(31 * day)
		w.equal(w.sessions(), 0)
	})
}

func TestTheLogFollowsATurnAndHoldsNoneOfItsText(t *testing.T) {
	scenario(t, func(w *world) {
		var log strings.Builder
		w.log = slog.NewTextHandler(&log, nil)
		w.say("t1", `refund {"order":"private"}`)
		time.Sleep(time.Minute)
		must(w.decide(w.pending()[0].ID, "approve"))(w)
		w.work()

		var said []string
		for line := range strings.Lines(log.String()) {
			w.contains(line, "tenant=acme session=s branch=main agent=shop turn=t1")
			said = append(said, strings.Split(line, `"`)[1])
		}
		w.equal(strings.Join(said, ", "), "model replied, wait began, wait ended, call started, call finished, model replied, turn completed")
		w.equal(strings.Count(log.String(), "duration_ms=60000"), 2)
		w.equal(strings.Contains(log.String(), "private"), false)
	})
}

func TestAFailureIsLoggedUnderItsSession(t *testing.T) {
	scenario(t, func(w *world) {
		var log strings.Builder
		w.log = slog.NewTextHandler(&log, nil)
		w.push("shop", shopYAML+`webhook: {url: "http://hooks.test"}`)
		w.webhook = func(context.Context, agent.HTTP, string, []byte) error { return errors.New("503") }
		w.send("1", "email {}")
		w.crashInTool()
		w.work()
		w.later(4 * day)
		w.contains(log.String(), `"the worker stopped" tenant=acme session=s branch=main agent=shop error=`)
		w.contains(log.String(), `ERROR msg="gave up on a webhook" tenant=acme session=s agent=shop`)
	})
}

func TestMemoryCanBeReadAndErased(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", shopYAML+"builtins: [memory]")
		w.say("1", `memory_write {"scope":"bot","fact":"likes tea"}`)
		facts := func(c engine.Caller) []string {
			return must(w.process().Memory(w.Context(), c, "bot", "shop"))(w).Facts
		}
		w.equal(facts(caller), []string{"likes tea"})
		w.equal(facts(engine.Caller{Tenant: "other"}), []string{})
		w.refused(w.process().DeleteMemory(w.Context(), engine.Caller{Tenant: "acme", Agents: []string{"other"}}, "bot", "shop"), "forbidden")
		w.check(w.process().DeleteMemory(w.Context(), caller, "bot", "shop"))
		w.equal(facts(caller), []string{})
	})
}

func TestARevertUndoesTheLastPush(t *testing.T) {
	scenario(t, func(w *world) {
		push := func(description string) {
			must(w.process().Push(w.Context(), "a", agent.Files{"agent.yaml": []byte("model: {provider: test}\ndescription: " + description)}))(w)
		}
		revert := func() string { return must(w.process().Revert(w.Context(), "a", ""))(w).Description }
		push("good")
		push("bad")
		w.equal(revert(), "good")
		push("worse")
		push("worse")
		w.equal(revert(), "good")
		push("bad")
		push("good")
		w.equal(revert(), "bad")
	})
}

// slowDeletes takes a second over each delete.
type slowDeletes struct{ store.Store }

func (s slowDeletes) Delete(ctx context.Context, key store.Key, expect store.Version) error {
	time.Sleep(time.Second)
	return s.Store.Delete(ctx, key, expect)
}

func TestOneSweepDropsTheDeltasThatTheFirstReleaseLeft(t *testing.T) {
	scenario(t, func(w *world) {
		db, name := records.DB{Store: w.store}, journal.Name{Tenant: "acme", Incarnation: "i", Branch: journal.Main}
		for attempt := range uint64(150) {
			prefix := records.DeltaKey(name, attempt, 0)
			w.check(db.SetTimer(w.Context(), records.TimerKey(name, prefix.ID), time.Now().Add(15*time.Minute), records.Timer{Drop: &prefix}))
			must(db.Put(w.Context(), records.Write{Key: records.DeltaKey(name, attempt, 1), Value: records.Delta{Text: "done"}}, store.Any))(w)
		}
		time.Sleep(20 * time.Minute)
		due := func() int { return len(must(w.store.Due(w.Context(), time.Now(), 1000))(w)) }
		w.equal(due(), 150)
		ctx, cancel := context.WithTimeout(w.Context(), 55*time.Second)
		defer cancel()
		w.equal(engine.New(engine.Config{Store: slowDeletes{w.store}, Queues: w.queues}).Sweep(ctx), nil)
		w.equal(due(), 0)
		w.equal(slices.Contains(w.store.Spaces(), name.String()), false)
	})
}
