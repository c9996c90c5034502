package e2e_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/turn"
)

func TestBeforeIsNotRepeatedAfterARestart(t *testing.T) {
	scenario(t, func(w *world) {
		var befores atomic.Int32
		var after atomic.Value
		withEngine(engine.WithMiddleware(turn.Middleware{
			Before: func(_ context.Context, c *turn.Context) error {
				befores.Add(1)
				c.Input[0].Text += ", stamped"
				return nil
			},
			After: func(_ context.Context, c turn.Context, o turn.Outcome) {
				after.Store(c.Input[0].Text + ": " + o.Output)
			},
		}))(w)
		w.restart()
		w.push(gatedAgent)
		w.model.play(calls(pay(5)), says("done"))
		sent := w.send("s", "go")
		a := w.pending("s", 1)[0]
		w.restart()

		w.decide(a, approve)
		w.answer(sent)
		w.eventually("After", func() bool { return after.Load() != nil })
		equal(w, "what After saw", after.Load(), "go, stamped: done")
		equal(w, "runs of Before", befores.Load(), 1)
		equal(w, "what the model saw", texts(w.model.shown(model.User)), []string{"go, stamped"})
	})
}
