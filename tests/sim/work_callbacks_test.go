package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/tool"
)

const (
	export, render = "export", "render"
	resultTimeout  = 2 * time.Minute
	publicURL      = "https://tarry.test"
	callbackURL    = publicURL + "/v1/callbacks/"
)

// answerLater gives some seeds HTTP tools that mostly answer 202.
func answerLater(w *world) {
	a := &w.agent
	if a.config.Remote = w.runRemote; !w.chance(0.2) {
		return
	}
	const line = "\n  - {name: %s, http: {url: 'http://tools.test'}, idempotent: %t, result_timeout: %s}"
	a.tools += fmt.Sprintf(line, export, false, resultTimeout) + fmt.Sprintf(line, render, true, resultTimeout)
	a.allowed, a.config.PublicURL = append(a.allowed, export, render), publicURL
	w.habit(0.7, export, render)
	w.finally(func(h *history) { checkTimeouts(w, h) })
}

// runRemote has a tool call back up to twice: before its 202, later, or just as the wait expires.
func (w *world) runRemote(ctx context.Context, _ *agent.Tool, call tool.Call) (tool.Result, error) {
	later := false
	result, err := w.runWith(ctx, call, func(run *toolRun) {
		if later = call.Callback != "" && w.chance(0.8); !later {
			return
		}
		delay := pick(w, 0, w.upTo(time.Minute), resultTimeout)
		for range pick(w, 0, 1, 1, 1, 2) {
			w.after(delay+w.upTo(150*time.Millisecond), func() { w.callBack(run) })
		}
	})
	switch {
	case err != nil:
		return result, fmt.Errorf("%w: %w", err, tool.ErrOutcomeUnknown)
	case later:
		return tool.Result{}, tool.ErrLater
	}
	return result, nil
}

// callBack requires that the model gets a result if and only if its sender is told so.
func (w *world) callBack(run *toolRun) {
	text := fmt.Sprint("rows ", w.rng.Uint64())
	run.posted = append(run.posted, text)
	request(w, "call back "+run.ID+" "+text, func(ctx context.Context, e *engine.Engine) (struct{}, error) {
		return struct{}{}, e.Callback(ctx, strings.TrimPrefix(run.Callback, callbackURL), engine.ToolResult{Content: json.RawMessage(strconv.Quote(text))})
	}, func(_ struct{}, refusal *engine.Error) {
		told := time.Now()
		w.finally(func(h *history) {
			c := h.calls[slices.IndexFunc(h.calls, func(c *call) bool { return c.ID == run.ID })]
			posed, closed := c.wait()
			// Hooks see a result after it has been taken, and may withhold it.
			taken, hidden := c.endedWith(text), w.withheld(c.result.Message)
			switch {
			case refusal == nil && (taken || hidden) && posed == nil:
				w.reached["callback early"]++
			case refusal == nil && (taken || hidden) && closed != nil && closed.Reason == "answered" && closed.Time.Before(*posed.Request.ExpiresAt):
				w.reached["callback taken"]++
			case refusal != nil && refusal.Code == "already_answered" && !taken &&
				(c.result.Time.Before(told) || closed != nil && (closed.Time.Before(told) || !told.Before(*posed.Request.ExpiresAt)) || posed == nil && (c.posted() || hidden)):
				w.reached["callback lost"]++
			case refusal != nil && refusal.Kind == engine.NotFound && w.deleted(c.life):
			default:
				w.failf("P1", "%q for %s got the refusal %v, and the result is %+v", text, run.ID, refusal, c.result.Message)
			}
		})
	})
}

// wait returns the events that opened and closed a call's wait for its callback.
func (c *call) wait() (posed, closed *engine.Event) {
	for _, e := range c.life.events {
		switch {
		case e.Request == nil || e.Request.ID != c.ID:
		case e.Reason == "":
			posed = &e
		default:
			closed = &e
		}
	}
	return posed, closed
}

// checkTimeouts requires a wait to expire after result_timeout and no sooner, and
// a call that was accepted never to be sent again.
func checkTimeouts(w *world, h *history) {
	for _, c := range h.calls {
		posed, closed := c.wait()
		switch {
		case posed == nil:
		case c.nested, closed == nil, c.intents[len(c.intents)-1].Seq > posed.Seq:
			w.failf("P2", "%s waited at #%d, and is nested, still open or was sent again", c.ID, posed.Seq)
		case closed.Reason == "expired":
			if w.reached["callback timed out"]++; closed.Time.Sub(posed.Time) < resultTimeout || !c.unknown() {
				w.failf("P2", "%s was given up on after %s, with %+v", c.ID, closed.Time.Sub(posed.Time), c.result.Message)
			}
		}
	}
}
