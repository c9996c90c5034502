package sim

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/tool"
)

// The tools behind a gateway.
const pay, book, quote = "pay", "book", "quote"

// hideBehindGateways gives some seeds HTTP tools behind a gateway that turns calls away,
// or passes them on and then hides what came of them.
func hideBehindGateways(w *world) {
	if !w.chance(0.25) {
		return
	}
	a := &w.agent
	const line = "\n  - {name: %s, http: {url: 'http://gateway.test'}, %s}"
	a.tools += fmt.Sprintf(line, pay, "idempotent: false") + fmt.Sprintf(line, book, "idempotent: true") + fmt.Sprintf(line, quote, "read_only: true")
	a.allowed = append(a.allowed, pay, book, quote)
	w.habit(0.7, pay, book, quote)
	direct := a.config.Remote
	a.config.Remote = func(ctx context.Context, t *agent.Tool, call tool.Call) (tool.Result, error) {
		if t.HTTP == nil || t.HTTP.URL != "http://gateway.test" {
			return direct(ctx, t, call)
		}
		var before, after *tool.Failure
		err := w.gate(ctx, &op{kind: acts, name: "gateway takes " + call.ID, effect: func() error {
			if w.chance(0.25) {
				before = w.gatewayFailure(429, 429, 503)
			} else if w.chance(0.25) {
				after = w.gatewayFailure(408, 502, 503, 504, 520, 524)
			}
			return nil
		}})
		if err != nil {
			return tool.Result{}, &tool.Failure{Err: err, Unsent: true}
		}
		if before != nil {
			return tool.Result{}, before
		}
		result, err := w.runTool(ctx, call)
		switch {
		case err != nil:
			return result, fmt.Errorf("%w: %w", err, tool.ErrOutcomeUnknown)
		case after != nil:
			return tool.Result{}, after
		}
		return result, nil
	}
	w.finally(func(h *history) { checkRepeats(w, h) })
}

// gatewayFailure has its Retry-After in its text, for checkRepeats to read back.
func (w *world) gatewayFailure(statuses ...int) *tool.Failure {
	status, wait := pick(w, statuses...), pick(w, 0, 0, 2*time.Second, 90*time.Second)
	return &tool.Failure{Err: fmt.Errorf("gateway %d, come back in [%s]", status, wait), Status: status, RetryAfter: wait}
}

// checkRepeats requires that only what is safe is sent again, and no sooner than the gateway
// asked. checkCalls holds what the model is told to what the tool did.
func checkRepeats(w *world, h *history) {
	for _, c := range h.calls {
		var notBefore time.Time
		for _, e := range c.life.events {
			switch {
			case e.Call == nil || e.Call.ID != c.ID:
			case e.Type == "call.deferred":
				if !tools[c.Name].idempotent {
					w.failf("P2", "%s %s is not idempotent, and was to be sent again", c.Name, c.ID)
				}
				_, asked, _ := strings.Cut(e.Reason, "[")
				asked, _, _ = strings.Cut(asked, "]")
				wait, _ := time.ParseDuration(asked) // 0 if the failure was not the gateway's
				notBefore = e.Time.Add(wait)
				w.reached[fmt.Sprint("call deferred for ", wait)]++
			case e.Type == "call.started" && e.Time.Before(notBefore):
				w.failf("P2", "%s %s was sent again %s before its Retry-After", c.Name, c.ID, notBefore.Sub(e.Time))
			}
		}
	}
}
