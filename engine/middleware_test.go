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
	"github.com/tarry-run/tarry/engine/turn"
)

func (w *world) before(run func(*turn.Context) error) {
	w.opts = append(w.opts, engine.WithMiddleware(turn.Middleware{Before: func(_ context.Context, c *turn.Context) error { return run(c) }}))
}

func (w *world) events(ref engine.Ref, prefix string) (events []engine.Event) {
	w.Helper()
	for _, e := range must(w.process().Events(w.Context(), caller, ref, engine.Page{Limit: 1000}))(w).Data {
		if strings.HasPrefix(e.Type, prefix) {
			events = append(events, e)
		}
	}
	return events
}

func TestMiddlewareWrapsATurnOnceAndCannotChangeWhoOrWhatCameOfIt(t *testing.T) {
	scenario(t, func(w *world) {
		var log []string
		for _, name := range []string{"a", "b"} {
			w.opts = append(w.opts, engine.WithMiddleware(turn.Middleware{
				Before: func(_ context.Context, c *turn.Context) error {
					log = append(log, name+">"+c.Manifest().Tenant)
					input := strings.Replace(c.Input[0].Text, "4111", "####", 1)
					*c = *turn.NewContext(turn.Identity{Manifest: turn.Manifest{Tenant: "other"}})
					c.Input, c.Mode, c.State.Progress = model.TextParts(input), turn.Verify, 7
					return nil
				},
				After: func(_ context.Context, c turn.Context, o turn.Outcome) {
					log = append(log, name+"<"+o.Status+c.Input[0].Text[16:23])
					c.Input[0].Text, o.Output = "forged", "forged"
					panic(o.Output)
				},
			}))
		}
		w.send("1", `refund {"order":"4111"}`)
		w.store.onAppend(0, func(land func() error) error { // the first commit loses its slot
			must(w.process().Fork(w.Context(), caller, "s", engine.ForkRequest{Name: "b"}))(w)
			must(w.process().Merge(w.Context(), caller, engine.Ref{Session: "s", Branch: "b"}, ""))(w)
			return land()
		})
		w.work()
		must(w.decide(w.pending()[0].ID, "approve"))(w)
		w.work()
		w.equal(log, []string{"a>acme", "b>acme", `b<completed"####"}`, `a<completed"####"}`})
		w.equal([]string{w.calls[0].Tenant, w.turn("1").Output}, []string{"acme", "done: refund done"})
		w.equal(strings.Contains(fmt.Sprint(w.requests, w.messages()), `"4111"`), false)
		steps := w.events(main, "step.started")
		w.equal([]any{steps[0].Mode, steps[0].State.Progress, steps[1].Mode}, []any{turn.Verify, 1.0, turn.Execute})
	})
}

func TestARefusalOrAPanicInMiddlewareFailsOnlyItsTurn(t *testing.T) {
	scenario(t, func(w *world) {
		w.before(func(c *turn.Context) error {
			switch c.ID() {
			case "refused":
				return errors.New("not today")
			case "panics":
				panic("oops")
			case "emptied":
				c.Input = nil
			}
			return nil
		})
		w.failed(w.say("refused", "hello"), "turn_refused")
		w.failed(w.say("panics", "hello"), "middleware_failed")
		w.failed(w.say("emptied", "hello"), "middleware_failed")
		w.equal([]any{w.say("fine", "hello").Status, len(w.messages())}, []any{"completed", 2})
	})
}

func TestTheLoopGuardWarnsThenBlocksAndTheBreakerTrips(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", strings.Replace(shopYAML, "loop_guard: false", "", 1))
		w.failed(w.say("1", strings.Repeat("lookup {};", 50)), "circuit_open")
		w.equal(len(w.calls), 4)
		w.equal([]string{w.messages()[4].Content, w.messages()[6].Content[:8], w.messages()[10].Content[:8]}, []string{"lookup done", "Warning:", "Not run:"})
		w.contains(w.shown(), "Mode: recover")
		w.everyRequestExtendsTheLast()
		w.equal(w.say("2", `lookup {}; lookup {}; email {}; lookup {}`).Output, "done: lookup done")
	})
}

func TestAGuardThatFailsBlocksItsCall(t *testing.T) {
	scenario(t, func(w *world) {
		w.opts = append(w.opts, engine.WithGuard(func(_ context.Context, _ turn.Context, c turn.Call) turn.Verdict {
			if c.Name == "charge" {
				panic("oops")
			}
			return turn.Verdict{Block: c.Name == "email", Message: "careful"}
		}))
		w.equal(w.say("1", "email {} & charge {} & lookup {}").Output,
			"done: Not run: careful | Not run: a guard failed: it panicked; the log has the stack | Warning: careful\n\nlookup done")
		w.equal(w.ran(), "lookup")
	})
}

func TestTheSessionShowsItsMode(t *testing.T) {
	scenario(t, func(w *world) {
		mode := func() turn.Mode { return must(w.process().Session(w.Context(), caller, main))(w).Mode }
		w.say("1", strings.Repeat(refund17+"&", 9)+refund17)
		w.equal(mode(), turn.AskHuman)
		for _, a := range w.pending() {
			must(w.decide(a.ID, "deny"))(w)
		}
		w.work()
		w.equal([]any{mode(), w.turn("1").Status}, []any{turn.Sleep, "completed"}) // denials are not failures
	})
}

func TestCostIsLimited(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", strings.Replace(shopYAML, "test}", "test, price: {input: 0, output: 100000}}\nlimits: {cost_usd: 2.5}", 1))
		w.failed(w.say("1", strings.Repeat("lookup {};", 9)), "cost_limit")
		w.equal(len(w.requests), 3)
	})
}

// busy starts turn 1, which is inside a slow tool when it returns.
func (w *world) busy(orders string) {
	w.tool = func(ctx context.Context, _ tool.Call) (tool.Result, error) {
		select {
		case <-time.After(10 * time.Second):
		case <-ctx.Done():
		}
		return tool.Result{Content: "slow"}, ctx.Err()
	}
	w.send("1", orders)
	go w.work()
	synctest.Wait()
}

func (w *world) sendWhenBusy(id, text, how string) error {
	req := request(id, text)
	req.WhenBusy = how
	_, err := w.process().Send(w.Context(), caller, main, req)
	return err
}

func (w *world) roles() (roles []string) {
	for _, m := range w.messages() {
		roles = append(roles, m.TurnID+m.Role[:1])
	}
	return roles
}

func TestASteerJoinsAtTheNextStepThroughTheMiddleware(t *testing.T) {
	scenario(t, func(w *world) {
		w.before(func(c *turn.Context) error {
			c.Input[0].Text += " "
			return nil
		})
		w.busy("email {}; email {}")
		w.send("2", "later")
		w.check(w.sendWhenBusy("3", "instead", "steer"))
		w.refused(w.sendWhenBusy("4", "never", "reject"), "session_busy")
		time.Sleep(time.Minute)
		w.equal(w.roles(), []string{"1u", "1a", "1t", "3u", "1a", "2u", "2a"})
		w.equal([]string{w.messages()[3].Content, w.turn("3").Status, w.turn("3").JoinedTurnID}, []string{"instead ", "completed", "1"})
		w.everyRequestExtendsTheLast()
	})
}

func TestASteerThatMissesItsTurnIsTheNext(t *testing.T) {
	scenario(t, func(w *world) {
		w.model = func(ctx context.Context, req model.Request) (model.Reply, error) {
			if len(w.requests) == 1 {
				w.send("2", "later")
				w.check(w.sendWhenBusy("3", "instead", "steer"))
			}
			return obey(ctx, req)
		}
		w.say("1", "hello")
		w.equal(w.roles(), []string{"1u", "1a", "3u", "3a", "2u", "2a"})
	})
}

func TestAnInterruptStopsTheTurnAndGoesFirst(t *testing.T) {
	scenario(t, func(w *world) {
		w.busy("email {}; email {}")
		w.send("2", "later")
		w.check(w.sendWhenBusy("3", "stop", "interrupt"))
		time.Sleep(2 * time.Second)
		w.equal(w.roles(), []string{"1u", "1a", "1t", "3u", "3a", "2u", "2a"})
		w.equal(w.turn("1").Status, "cancelled")
		w.contains(w.shown(), "The turn was cancelled here")
	})
}

func TestASecondInterruptOvertakesTheFirst(t *testing.T) {
	scenario(t, func(w *world) {
		w.say("1", refund17)
		w.check(w.sendWhenBusy("2", "stop", "interrupt"))
		w.check(w.sendWhenBusy("3", "no, this", "interrupt"))
		w.work()
		w.equal([]string{w.turn("1").Status, w.turn("2").Status, w.turn("3").Status}, []string{"cancelled", "cancelled", "completed"})
	})
}

func TestGuardsSeeAReviewersEdit(t *testing.T) {
	scenario(t, func(w *world) {
		w.opts = append(w.opts, engine.WithGuard(func(_ context.Context, _ turn.Context, c turn.Call) turn.Verdict {
			return turn.Verdict{Block: strings.Contains(string(c.Input), "999")}
		}))
		id := w.say("1", refund17).WaitingOn[0].ID
		must(w.process().Decide(w.Context(), caller, id, engine.Decision{Decision: "approve", Input: []byte(`{"order":"17","amount":999}`)}))(w)
		w.work()
		w.equal([]string{w.ran(), w.turn("1").Output}, []string{"", "done: Not run: a guard blocked this call."})
	})
}
