package sim

import (
	"slices"
	"time"
)

type fault string

const (
	crashBefore    fault = "crash before"
	crashAfter     fault = "crash after"
	failed         fault = "operation fails"
	outage         fault = "outage"
	replyLost      fault = "write lands but fails"
	falseConflict  fault = "write lands but conflicts"
	landsLate      fault = "write fails and lands later"
	pauseBefore    fault = "pause before"
	pauseAfter     fault = "pause after"
	sentAgain      fault = "message sent again later"
	deliveredTwo   fault = "message delivered twice"
	ackLost        fault = "acknowledgement lost"
	wakesDie       fault = "wakes dead-lettered"
	shortDeadline  fault = "short deadline"
	alarmLost      fault = "alarm lost"
	alarmEarly     fault = "alarm early"
	indexLags      fault = "due index lags"
	modelBusy      fault = "model 429"
	modelDown      fault = "model 5xx"
	modelOutage    fault = "model down for a while"
	modelOverflows fault = "size limit"
	modelRejects   fault = "setting refused for a while"
	modelPoisoned  fault = "content refused"
	modelCut       fault = "stream cut"
	modelBlank     fault = "blank reply"
	badSummary     fault = "bad summary"
	modelRefuses   fault = "model refuses"
	sourceFails    fault = "context source fails"
	toolHangs      fault = "tool hangs"
	toolReplyLost  fault = "tool reply lost"
	hookFails      fault = "hook fails"
	serverDown     fault = "MCP server down"
	receiverDown   fault = "webhook receiver down"
)

var faultKinds = []fault{
	crashBefore, crashAfter, failed, outage, replyLost, falseConflict, landsLate, pauseBefore, pauseAfter, sentAgain,
	deliveredTwo, ackLost, wakesDie, shortDeadline, indexLags, modelBusy, modelDown, toolHangs, toolReplyLost,
	modelOverflows, modelRejects, modelRefuses, sourceFails, hookFails, serverDown, receiverDown,
	modelOutage, modelPoisoned, modelCut, modelBlank, badSummary,
	alarmLost, alarmEarly,
}

// faults is a seed's weather. Each seed has only some kinds, since with all at
// once the common ones would hide what the others lead to.
type faults struct {
	rates map[fault]float64
	until time.Time
}

func (w *world) chooseFaults() {
	w.faults = faults{rates: map[fault]float64{}, until: time.Now().Add(pick(w, 2*time.Minute, 10*time.Minute, 40*time.Minute))}
	share := pick(w, 0.1, 0.3, 0.6)
	for _, f := range faultKinds {
		if w.chance(share) {
			w.faults.rates[f] = pick(w, 0.003, 0.01, 0.03)
			w.say("faults", "%s: %v", f, w.faults.rates[f])
		}
	}
}

// strikes reports whether f happens now. A kind with few occasions has a weight
// above 1.
func (w *world) strikes(f fault, weight float64) bool {
	rate := w.faults.rates[f]
	if rate == 0 || time.Now().After(w.faults.until) || !w.chance(rate*weight) {
		return false
	}
	w.reached[string(f)]++
	return true
}

// struckOnly reports whether the seed has had no faults but these.
func (w *world) struckOnly(kinds ...fault) bool {
	return !slices.ContainsFunc(faultKinds, func(f fault) bool { return w.reached[string(f)] > 0 && !slices.Contains(kinds, f) })
}

// faultFor draws the fault of one operation, if it has one.
func (w *world) faultFor(o *op) fault {
	// Reads are most of the operations, and the least interesting.
	weight, write := 0.3, 0.0
	if o.kind != reads {
		weight = 1.5
	}
	if o.kind == writes || o.kind == appends {
		write = 3
	}
	odds := []struct {
		fault  fault
		weight float64
	}{
		{crashBefore, weight}, {crashAfter, weight}, {pauseBefore, weight}, {pauseAfter, weight / 2},
		{outage, weight / 3}, {failed, 3}, {replyLost, write}, {landsLate, write / 2},
	}
	if o.kind == acts {
		odds = odds[:4] // tools and the model have failures of their own
	}
	for _, odd := range odds {
		if w.strikes(odd.fault, odd.weight) {
			return odd.fault
		}
	}
	if o.kind == appends && w.strikes(falseConflict, 6) {
		return falseConflict
	}
	return ""
}
