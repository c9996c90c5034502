package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

func TestALostSlotKeepsResultsAndRepeatsNothing(t *testing.T) {
	for commit := range 5 {
		scenario(t, func(w *world) {
			w.send("1", "email {}")
			w.store.onAppend(commit, func(land func() error) error {
				w.send("2", "hello")
				return land()
			})
			w.work()
			w.equal(w.turn("1").Output, "done: email done")
			w.equal(w.turn("2").Status, "completed")
			w.equal(w.ran(), "email")
			w.equal(len(w.requests), 3)
		})
	}
}

func TestASupersededWorkerCommitsNothing(t *testing.T) {
	for commit := range 4 {
		scenario(t, func(w *world) {
			w.send("1", "email {}")
			wake := w.queues.Runs.(*inmem.Queue).Messages()[0].Body
			var head int
			w.store.onAppend(commit, func(land func() error) error {
				w.work()
				head = len(w.messages())
				return land()
			})
			if err := w.process().Run(w.Context(), wake); !errors.Is(err, engine.ErrSuperseded) {
				w.Fatalf("the stale worker returned %v", err)
			}
			w.equal(len(w.messages()), head)
			w.equal(w.ran(), "email")
		})
	}
}

func TestACrashInsideAToolLeavesItsOutcomeUnknown(t *testing.T) {
	scenario(t, func(w *world) {
		w.send("1", `email {"to":"a","n":1}; email {"n":1.0,"to":"a"}`)
		w.crashInTool()
		w.work()
		w.contains(w.messages()[2].Content, "Outcome unknown")
		w.equal(w.ran(), "email")

		repeat := w.pending()[0]
		w.contains(repeat.Warning, "may already have taken effect")
		must(w.decide(repeat.ID, "approve"))(w)
		w.work()
		w.equal(w.ran(), "email email")
	})
}

func TestAnIdempotentCallIsRepeatedWithItsKey(t *testing.T) {
	scenario(t, func(w *world) {
		w.send("1", "charge {}")
		w.crashInTool()
		w.tool = func(context.Context, tool.Call) (tool.Result, error) {
			if len(w.calls) == 2 {
				return tool.Result{}, fmt.Errorf("connection reset: %w", tool.ErrOutcomeUnknown)
			}
			return tool.Result{Content: "charged"}, nil
		}
		w.work()
		w.equal(w.turn("1").Output, "done: charged")
		w.equal(w.calls, []tool.Call{w.calls[0], w.calls[0], w.calls[0]})
	})
}

func TestAStepThatKillsEveryWorkerFailsTheTurn(t *testing.T) {
	scenario(t, func(w *world) {
		w.send("1", "charge {}")
		for range 5 {
			w.crashInTool()
		}
		w.work()
		w.failed(w.turn("1"), "step_crashed")
		w.equal(w.say("2", "hello").Status, "completed")
	})
}

func TestAPanicOrAHangIsAResult(t *testing.T) {
	scenario(t, func(w *world) {
		w.tool = func(_ context.Context, c tool.Call) (tool.Result, error) {
			if c.Name == "email" {
				panic("password hunter2")
			}
			time.Sleep(20 * time.Minute)
			return tool.Result{}, nil
		}
		output := w.say("1", "lookup {} & email {}").Output
		w.contains(output, "interrupted at its timeout | Outcome unknown: it panicked")
		w.equal(strings.Contains(output, "hunter2"), false)
	})
}

func TestALongTurnIsHandedFromWorkerToWorker(t *testing.T) {
	scenario(t, func(w *world) {
		w.tool = func(context.Context, tool.Call) (tool.Result, error) {
			time.Sleep(25 * time.Second)
			return tool.Result{Content: "ok"}, nil
		}
		w.send("1", strings.Repeat("email {};", 100))
		if invocations := w.work(); invocations < 3 {
			w.Fatalf("42 minutes of work took %d invocations", invocations)
		}
		w.equal(w.turn("1").Output, "done: ok")
		w.equal(len(w.calls), 100)
	})
}

func TestABusyProviderIsAWaitAndNotAnAttempt(t *testing.T) {
	scenario(t, func(w *world) {
		w.model = func(context.Context, model.Request) (model.Reply, error) {
			return model.Reply{}, &model.Error{Kind: model.Busy, Message: "slow down", RetryAfter: time.Hour}
		}
		start := time.Now()
		turn := w.say("1", "hello")
		w.equal(time.Since(start), time.Duration(0))
		w.equal([]string{turn.Status, turn.WaitingOn[0].Kind}, []string{"waiting", "model"})
		for range 8 {
			w.later(30 * time.Minute)
			w.later(30 * time.Minute)
		}
		w.equal(len(w.requests), 9)
		w.model = obey
		w.later(time.Hour)
		w.equal(w.turn("1").Status, "completed")
	})
}

func TestAFailingModelFailsTheTurnWithoutItsKey(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", "model: {provider: test, api_key_secret: KEY}")
		w.model = func(_ context.Context, req model.Request) (model.Reply, error) {
			return model.Reply{Usage: model.Usage{InputTokens: 9}}, errors.New("502 for " + req.APIKey)
		}
		w.send("1", "hello")
		turn := w.until("1")
		w.contains(w.eventsOf("step.deferred")[0].Reason, "502 for [redacted]")
		w.failed(turn, "model_unavailable")
		w.contains(turn.Error.Message, "502 for [redacted]")
		w.equal(len(w.requests), 5)
	})
}

func TestCancelStopsWhatIsInFlightAndOnlyItsTurn(t *testing.T) {
	scenario(t, func(w *world) {
		w.tool = func(ctx context.Context, _ tool.Call) (tool.Result, error) {
			<-ctx.Done()
			return tool.Result{}, ctx.Err()
		}
		w.send("1", `email {} & refund {"order":"17"}`)
		w.send("2", "hello")
		go w.work()
		synctest.Wait()
		must(w.process().Cancel(w.Context(), caller, main, ""))(w)
		time.Sleep(2 * time.Second)
		w.equal(w.turn("1").Status, "cancelled")
		w.contains(w.messages()[2].Content, "Outcome unknown")
		w.contains(w.messages()[3].Content, "Not run: the turn was cancelled")
		must(w.process().Cancel(w.Context(), caller, main, "1"))(w)
		w.equal(w.turn("2").Status, "completed")
	})
}

func TestAFailingNotificationBlocksNothingAndIsSentLater(t *testing.T) {
	scenario(t, func(w *world) {
		notifications := w.queues.Notifications
		w.queues.Notifications = brokenQueue{}
		w.say("1", "hello")
		w.equal(w.say("2", "hello").Status, "completed")
		w.queues.Notifications = notifications
		w.later(time.Minute)
		w.equal(w.notified(), "turn.completed turn.completed")
	})
}

func TestAWakeThatKeepsDyingFailsItsTurnVisibly(t *testing.T) {
	scenario(t, func(w *world) {
		w.send("1", "hello")
		for returns := range 4 {
			w.equal([]any{returns, w.turn("1").Status}, []any{returns, "queued"})
			// Receiving without ever acknowledging is what a crash looks like.
			for len(must(w.queues.Runs.Receive(w.Context(), 1, time.Second, 0))(w)) > 0 {
				time.Sleep(time.Second)
			}
			w.check(w.process().Sweep(w.Context()))
		}
		w.work()
		w.failed(w.turn("1"), "stalled")
		w.equal(w.notified(), "turn.failed")
	})
}

func TestAnEditedRepeatDoesNotClearTheOriginalsUnknownOutcome(t *testing.T) {
	scenario(t, func(w *world) {
		w.send("1", strings.Repeat(`email {"to":"a"};`, 3))
		w.crashInTool()
		w.work()
		must(w.process().Decide(w.Context(), caller, w.pending()[0].ID, engine.Decision{Decision: "approve", Input: []byte(`{"to":"b"}`)}))(w)
		w.work()
		w.equal([]int{len(w.calls), len(w.pending())}, []int{2, 1})
	})
}
