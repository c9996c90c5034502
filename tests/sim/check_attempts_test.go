package sim

import (
	"cmp"

	"github.com/tarry-run/tarry/engine"
)

// checkAttempts requires every request that a provider may bill for to be counted once,
// and the text of a reply that broke off to be kept: in an event, and as the output of
// a turn that then gets no further.
func checkAttempts(w *world, h *history) {
	for _, l := range h.lives {
		var open *modelRequest
		var counted []engine.Event
		var unfinished string
		settle := func(e engine.Event) {
			if open != nil && (len(counted) > 1 || len(counted) == 0 && !open.free) {
				w.failf("the attempt", "by #%d of %s, a request was counted %d times", e.Seq, l.journal, len(counted))
			}
			open, counted = nil, nil
		}
		for _, e := range l.events {
			if e.Usage != nil && e.Usage.Tokens() > 0 && e.Package == "" {
				counted = append(counted, e)
			}
			switch {
			case asksModel(e):
				settle(e)
				if open = l.request(e.Seq); open != nil && open.capped && l.parent == nil {
					w.failf("the attempt", "%s #%d limits the reply of a root", l.journal, e.Seq)
				}
			case e.Type == "step.interrupted":
				unfinished = cmp.Or(e.Text, unfinished)
			case e.Type == "step.deferred" && e.Reason == string(modelCut):
				checkCutKept(w, open, counted)
			case e.Type == "step.completed" && !e.Message.Stopped:
				unfinished = ""
			case e.Type == "step.completed":
				if w.reached["stopped reply"]++; e.Message.Content != unfinished {
					w.failf("the attempt", "%s #%d keeps %q, and the model had written %q", l.journal, e.Seq, e.Message.Content, unfinished)
				}
			case e.Turn != nil && e.State != nil: // the running turn
				if unfinished != "" && e.Turn.Output != unfinished {
					w.failf("the attempt", "%s/%s ended with %q, and the model had written %q", l.journal, e.TurnID, e.Turn.Output, unfinished)
				}
				// A delete, and a stall, end a turn with no worker.
				if w.deleted(l.root()) || e.Turn.Error != nil && e.Turn.Error.Code == "stalled" {
					open = nil
				}
				settle(e)
				unfinished = ""
			}
		}
	}
}

func checkCutKept(w *world, r *modelRequest, counted []engine.Event) {
	if r == nil || len(counted) != 1 {
		w.failf("the attempt", "a stream was cut, and is counted in %+v", counted)
		return
	}
	w.reached["cut reply kept"]++
	got, text, usage := counted[0], r.partial.Message.Text(), r.partial.Usage
	if r.Summary || r.Probe {
		text = ""
	}
	if got.Text != text || got.Usage.Estimated != (usage.Tokens() == 0) || !got.Usage.Estimated && got.Usage.Tokens() != usage.Tokens() {
		w.failf("the attempt", "a stream was cut after %+v, and #%d keeps %q and %+v", r.partial, got.Seq, got.Text, got.Usage)
	}
}
