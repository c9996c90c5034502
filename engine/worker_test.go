package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/js/pack"
	"github.com/tarry-run/tarry/internal/store"
)

func TestAWorkerThatHasRunAStepsHooksSeesTheStepThrough(t *testing.T) {
	audit := func(host capabilities, payload string) (string, error) {
		if strings.Contains(payload, `"number":2`) {
			host("tools.invoke", `{"callId":"audit","name":"email"}`)
		}
		return "", nil
	}
	for _, event := range []string{pack.PreStep, pack.ToolExposure} {
		packaged(t, goPackage{event: audit}, func(w *world) {
			// The first reply leaves the worker five seconds more than a request needs.
			w.model = func(ctx context.Context, req model.Request) (model.Reply, error) {
				if len(w.requests) == 1 {
					time.Sleep(4*time.Minute + 45*time.Second)
				}
				return obey(ctx, req)
			}
			w.tool = func(_ context.Context, c tool.Call) (tool.Result, error) {
				if c.Name == "email" {
					time.Sleep(10 * time.Second)
				}
				return tool.Result{Content: "ok"}, nil
			}
			w.equal(w.say("1", "lookup {}").Status, "completed")
			w.equal(w.ran(), "lookup email")
			w.equal(len(w.requests[1].Tools), len(w.requests[0].Tools))
		})
	}
}

func TestAFreshWorkerDoesNotTakeItsOwnFirstCommitForAnothers(t *testing.T) {
	var answers [2]string
	var hook func(capabilities)
	packaged(t, goPackage{pack.PreStep: func(host capabilities, _ string) (string, error) {
		hook(host)
		return "", nil
	}}, func(w *world) {
		ctx, kill := context.WithCancel(w.Context())
		hook = func(capabilities) { kill() }
		w.send("1", "hello")
		_, err := w.invoke(ctx)
		w.equal(errors.Is(err, context.Canceled), true)

		hook = func(host capabilities) {
			w.store.onAppend(0, func(land func() error) error {
				defer time.Sleep(10 * time.Millisecond)
				return land()
			})
			var calls sync.WaitGroup
			calls.Go(func() { answers[0] = host("tools.invoke", `{"callId":"a","name":"email"}`) })
			time.Sleep(time.Millisecond)
			answers[1] = host("tools.invoke", `{"callId":"b","name":"charge"}`)
			calls.Wait()
		}
		w.work()
		w.contains(answers[0], "email done")
		w.contains(answers[1], "charge done")
	})
}

func TestAnEngineWithoutQueuesRefusesBeforeItWrites(t *testing.T) {
	scenario(t, func(w *world) {
		e := engine.New(engine.Config{Store: w.store})
		_, err := e.Send(w.Context(), caller, main, request("1", "hello"))
		w.contains(err.Error(), "Config.Queues")
		_, err = e.Session(w.Context(), caller, main)
		w.refused(err, "session_not_found")

		w.send("1", "refund {}")
		wake := must(w.queues.Runs.Receive(w.Context(), 1, time.Second, 0))(w)[0]
		_, cancelErr := e.Cancel(w.Context(), caller, main, "")
		for _, err := range []error{cancelErr, e.DeleteSession(w.Context(), caller, main.Session), e.Run(w.Context(), wake.Body), e.Sweep(w.Context())} {
			w.contains(err.Error(), "Config.Queues")
		}
		time.Sleep(time.Hour) // a reader would wake so neglected a branch, if it could
		w.equal(must(e.Turn(w.Context(), caller, main, "1", 0))(w).Status, "queued")
	})
}

func TestAnEffectOfANewerKindIsAnError(t *testing.T) {
	scenario(t, func(w *world) {
		w.say("1", strings.Repeat("a long message ", 5000))
		w.send("2", "hello")
		name := w.store.Journals()[0]
		var commit struct{ Snapshot string }
		head := must(w.store.Last(w.Context(), name, store.End))(w)
		must(codec.Unpack(w.Context(), w.store, head.Data, &commit))(w)

		blob := strings.TrimSuffix(name, "main") + commit.Snapshot
		var snapshot map[string]json.RawMessage
		must(codec.Fetch(w.Context(), w.store, blob, &snapshot))(w)
		snapshot["effects"] = json.RawMessage(`[{"seq": 1000, "telegram": {"to": "ann"}}]`)
		data, _, err := codec.Encode(snapshot)
		w.check(errors.Join(err, w.store.PutBlob(w.Context(), blob, data)))

		_, err = w.invoke(w.Context())
		w.equal(errors.Is(err, codec.ErrNewer), true)
	})
}

func TestABuiltInWithNoCodeIsAnError(t *testing.T) {
	tasks := builtin.Groups["tasks"]
	defer func() { builtin.Groups["tasks"] = tasks }()
	builtin.Groups["tasks"] = []builtin.Spec{{Name: "telegram", Description: "Sends one.", Schema: `{"type":"object"}`, ReadOnly: true}}
	scenario(t, func(w *world) {
		w.push("shop", shopYAML+"builtins: [tasks]")
		w.contains(w.say("1", "telegram {}").Output, "this release has no code for the built-in tool telegram")
	})
}
