package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/js/pack"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/store"
)

// The second worker loads the branch before the first has made the call, and is
// held up until the first has started it, or has gone on to the next step.
func TestAHookInTwoWorkersStartsItsCallOnce(t *testing.T) {
	for _, heldIn := range []string{"hook", "append"} {
		p := goPackage{pack.PreStep: answering("")}
		packaged(t, p, func(w *world) {
			w.send("1", "refund {\"order\":\"1\"}")
			wake := must(w.queues.Runs.Receive(w.Context(), 1, time.Hour, 0))(w)[0].Body
			runs, second := 0, make(chan struct{})
			p[pack.PreStep] = func(host capabilities, _ string) (string, error) {
				if runs++; runs == 1 {
					go func() {
						defer close(second)
						_ = w.process().Run(w.Context(), wake)
					}()
					time.Sleep(time.Second)
				} else if heldIn == "hook" {
					time.Sleep(2 * time.Second)
				} else {
					w.tool = func(context.Context, tool.Call) (tool.Result, error) {
						time.Sleep(5 * time.Second)
						return tool.Result{}, nil
					}
					w.store.onAppend(0, func(land func() error) error {
						time.Sleep(2 * time.Second)
						return land()
					})
				}
				_ = host("tools.invoke", `{"callId":"audit","name":"email"}`)
				return "", nil
			}
			_ = w.process().Run(w.Context(), wake) // either may be superseded
			<-second
			w.equal(w.ran(), "email")
		})
	}
}

func TestAResendThatDoesNotGetThroughLeavesTheOutcomeUnknown(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", `{model: {provider: test}, policy: {default: allow}, tools: [{name: pay, http: {url: "http://tools.test"}, idempotent: true}]}`)
		w.tool = func(context.Context, tool.Call) (tool.Result, error) {
			if len(w.calls) == 1 {
				return tool.Result{}, tool.ErrOutcomeUnknown
			}
			return tool.Result{}, errors.New("pay was not called: connection refused")
		}
		w.contains(w.say("1", "pay {}").Output, "Outcome unknown: an earlier try got no answer")
		w.equal(w.say("2", `pay {"n":2}`).Output, "done: pay was not called: connection refused")
	})
}

func TestASteerThatBecomesTheNextTurnHasItsMCPTools(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", `{model: {provider: test}, mcp: [{name: docs, url: "http://docs.test", read_only: [search]}]}`)
		w.listTools = func(context.Context, agent.MCPServer) ([]agent.MCPTool, error) {
			return []agent.MCPTool{{Name: "search"}}, nil
		}
		w.tool = func(context.Context, tool.Call) (tool.Result, error) {
			w.check(w.sendWhenBusy("2", "hello", "steer"))
			time.Sleep(time.Minute / 4)
			w.store.onAppend(1, func(land func() error) error { // the commit in which it would join
				must(w.process().Cancel(w.Context(), caller, main, "1"))(w)
				return land()
			})
			return tool.Result{}, nil
		}
		w.equal(w.say("1", "docs__search {}").Status, "cancelled")
		w.equal([]string{w.turn("2").Status, offered(w.requests[1])}, []string{"completed", "docs__search"})
	})
}

func TestAPurgeGetsPastABranchThatWasListedAgainAfterItsErasure(t *testing.T) {
	scenario(t, func(w *world) {
		w.say("1", "hello")
		space := w.store.Journals()[0]
		w.check(w.fork(engine.ForkRequest{Name: "b"}))
		row := must(w.store.Get(w.Context(), store.Key{Space: space, ID: "branch/b"}))(w)
		w.check(w.process().DeleteSession(w.Context(), caller, "s"))
		w.work()
		w.check(w.store.Put(w.Context(), row, store.Absent))
		w.later(time.Hour)
		w.equal(w.store.Journals(), []string{})
	})
}

func TestAWorkerWhoseWakeIsGoneLeavesATimerToTheSweep(t *testing.T) {
	scenario(t, func(w *world) {
		w.send("1", refund17)
		wakes := must(w.queues.Runs.Receive(w.Context(), 1, time.Second, 0))(w)
		time.Sleep(2 * time.Second)
		w.work() // another worker gets the wake, and acknowledges it
		time.Sleep(72 * time.Hour)

		// The first resumes, and dies if it gets as far as the model.
		ctx, kill := context.WithCancel(w.Context())
		defer kill()
		answer := w.model
		w.model = func(context.Context, model.Request) (model.Reply, error) {
			kill()
			return model.Reply{}, ctx.Err()
		}
		_ = w.process().Run(ctx, wakes[0].Body)
		w.model = answer

		w.later(time.Minute)
		w.equal(w.turn("1").Status, "completed")
	})
}

// purgingStore purges a fork's whole session just as the fork's own commits are read.
type purgingStore struct{ store.Store }

func (s purgingStore) Read(ctx context.Context, journal string, from uint64, limit int) ([]store.Commit, error) {
	if session, ok := strings.CutSuffix(journal, "/a"); ok && from > 1 {
		if err := errors.Join(s.Purge(ctx, journal), s.Purge(ctx, session+"/main")); err != nil {
			return nil, err
		}
	}
	return s.Store.Read(ctx, journal, from, limit)
}

func TestALoadThatAPurgeCutsShortIsForgotten(t *testing.T) {
	scenario(t, func(w *world) {
		w.send("1", "hello")
		w.check(w.fork(engine.ForkRequest{Name: "a"}))
		must(w.process().Send(w.Context(), caller, on("a"), request("2", "hello")))(w)
		wakes := must(w.queues.Runs.Receive(w.Context(), 10, time.Hour, 0))(w)
		wake := wakes[slices.IndexFunc(wakes, func(d queue.Delivery) bool { return strings.Contains(d.Body, `/a"`) })].Body

		e := w.over(purgingStore{w.store})
		w.contains(fmt.Sprint(e.Run(w.Context(), wake)), "is missing")
		w.check(e.Run(w.Context(), wake))
		var named struct{ Journal string }
		w.check(json.Unmarshal([]byte(wake), &named))
		_, err := w.store.Last(w.Context(), named.Journal, store.End)
		w.equal(err, store.ErrNotFound)
	})
}
