package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine"
)

// crowdTurns follows some turns with others that steer, interrupt or would rather be refused.
func crowdTurns(w *world) {
	for _, first := range w.turns {
		for i := range pick(w, 0, 0, 0, 0, 0, 0, 1, 2) {
			t := &turn{
				session: first.session, id: fmt.Sprint(first.id, "b", i), whenBusy: pick(w, "steer", "steer", "interrupt", "reject"),
				at: first.at + w.upTo(pick(w, 300*time.Millisecond, 3*time.Second)),
			}
			w.turns = append(w.turns, t)
			send := pick(w, w.sendByAPI, w.sendByQueue)
			if t.whenBusy == "reject" {
				send, t.refusals = w.sendByAPI, []string{"session_busy"}
			}
			w.after(t.at, func() { send(t) })
		}
	}
}

// sent returns the turn that a user sent to l under this id. A child's all steer.
func (w *world) sent(l *life, id string) *turn {
	if i := slices.IndexFunc(w.turns, func(t *turn) bool { return t.id == id && t.session.name() == l.name }); i >= 0 {
		return w.turns[i]
	}
	if l.parent == nil {
		return &turn{} // a schedule's
	}
	return &turn{whenBusy: "steer"}
}

// jumps reports whether a turn may pass those that were queued before it.
func (t *turn) jumps() bool { return t.whenBusy == "steer" || t.whenBusy == "interrupt" }

// checkBusy holds each turn to its when_busy. It marks the turns that another
// has cancelled, so it comes before checkEndings.
func checkBusy(w *world, h *history) {
	for _, l := range h.lives {
		var running string
		open := 0
		for i, e := range l.events {
			switch t := w.sent(l, e.TurnID); {
			case e.Type == "turn.queued":
				if open++; t.whenBusy == "reject" && open > 1 {
					w.failf("when_busy", "%s was taken while another turn was open", t.name())
				}
				if t.whenBusy == "interrupt" {
					checkInterrupt(w, l, running, w.landing(l, e.Seq).seq, l.events[:i])
				}
			case e.Type == "turn.started":
				running = e.TurnID
			case e.Type == "turn.steered":
				own, host := l.ending(e.TurnID).Turn, l.ending(running).Turn
				if !t.jumps() || own == nil || host == nil || own.JoinedTurnID != running || own.Status != host.Status || own.Output != host.Output {
					w.failf("when_busy", "%s/%s joined %q, and they ended as %+v and %+v", l.name, e.TurnID, running, own, host)
				}
				if t.cancelled {
					w.sent(l, running).cancelled = true
				}
			case e.Turn != nil:
				if open--; running == e.TurnID {
					running = ""
				}
			}
		}
	}
}

func checkInterrupt(w *world, l *life, running string, commit uint64, before []engine.Event) {
	// Its commit also ends earlier interrupts that had yet to start, and with no turn running, the next.
	for _, e := range slices.Backward(before) {
		if e.Seq < commit {
			break
		}
		if t := w.sent(l, e.TurnID); e.Type == "turn.cancelled" && (running == "" || t.whenBusy == "interrupt") {
			w.reached["turn overtaken"]++
			t.cancelled = true
		}
	}
	if end := l.ending(running).Turn; end != nil {
		w.reached["turn interrupted"]++
		if w.sent(l, running).cancelled = true; end.Status == "completed" {
			w.failf("when_busy", "%s/%s was interrupted, and completed", l.name, running)
		}
	}
}
