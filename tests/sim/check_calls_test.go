package sim

import (
	"slices"
	"strings"

	"github.com/tarry-run/tarry/engine"
)

// call is one tool call, as the model, the events and the tool each saw it.
type call struct {
	engine.ToolCall
	life *life
	// askedAt is the event in which the model asked for it.
	askedAt  uint64
	intents  []engine.Event
	approval *engine.Event // the one that resolved it
	result   engine.Event
	runs     []*toolRun
}

func (c *call) unknown() bool {
	return c.result.Message != nil && strings.Contains(c.result.Message.Content, unknownOutcome)
}

// calls lists every call that a model was recorded asking for, of the tools that the simulator runs.
func (w *world) calls(h *history) (calls []*call) {
	byID := map[string]*call{}
	for _, l := range h.lives {
		for _, e := range l.events {
			switch e.Type {
			case "step.completed":
				for _, asked := range e.Message.ToolCalls {
					if byID[asked.ID] != nil {
						w.failf("P2", "two calls have the key %s", asked.ID)
					}
					byID[asked.ID] = &call{ToolCall: asked, life: l, askedAt: e.Seq}
					if _, runs := tools[asked.Name]; !runs {
						w.reached["call "+asked.Name]++
					} else {
						calls = append(calls, byID[asked.ID])
					}
				}
			case "call.started":
				byID[e.Call.ID].intents = append(byID[e.Call.ID].intents, e)
			case "call.completed":
				byID[e.Call.ID].result = e
			case "approval.resolved":
				if byID[e.Approval.CallID].approval != nil {
					w.failf("P3", "%s was decided twice", e.Approval.CallID)
				}
				byID[e.Approval.CallID].approval = &e
			}
		}
	}
	for _, run := range w.agent.runs {
		if c := byID[run.ID]; c != nil {
			c.runs = append(c.runs, run)
		} else {
			w.failf("P2", "%s ran under the key %s, which no recorded call has", run.Name, run.ID)
		}
	}
	return calls
}

// checkCalls holds each call to what its tool allows, and its result to the truth.
func checkCalls(w *world, h *history) {
	for _, c := range w.calls(h) {
		if len(c.runs) > 1 {
			w.reached["call repeated"]++
		}
		if len(c.runs) > 1 && !tools[c.Name].idempotent || len(c.runs) > len(c.intents) {
			w.failf("P2", "%s %s started %d times, on %d recorded intents", c.Name, c.ID, len(c.runs), len(c.intents))
		}
		for _, run := range c.runs {
			if run.Tenant+"/"+run.Session != c.life.name || run.Name != c.Name {
				w.failf("P8", "%s %s of %s ran as %+v", c.Name, c.ID, c.life.name, run.Call)
			}
		}
		if m := c.result.Message; m != nil {
			checkResult(w, c, m)
		}
	}
}

func checkResult(w *world, c *call, m *engine.Message) {
	returned := slices.ContainsFunc(c.runs, func(run *toolRun) bool { return run.result != "" && strings.HasSuffix(m.Content, run.result) })
	switch {
	case returned:
	case c.unknown():
		w.reached["outcome unknown"]++
		if strings.Contains(m.Content, "its worker stopped") && w.struckOnly(harmless...) {
			w.failf("P2", "the outcome of %s %s was lost, though no worker was", c.Name, c.ID)
		}
	case !m.IsError:
		w.failf("P2", "the model was told %.80q, which %s %s never returned", m.Content, c.Name, c.ID)
	case len(c.runs) > 0 && !tools[c.Name].readOnly:
		w.failf("P2", "%s %s started, and the model was told %.80q", c.Name, c.ID, m.Content)
	}
}
