package engine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/pack"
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
		w.equal([]string{w.turn("2").Status, offered(w.requests[1])}, "[completed docs__search]")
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
		w.equal(w.store.Journals(), "[]")
	})
}
