package engine_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
)

const refund17 = `refund {"order":"17","amount":50}`

func TestTheFirstDecisionWinsAndTheLoserIsTold(t *testing.T) {
	for rival, want := range map[string]string{"deny": "denied by ops", "cancel": "cancelled", "expire": "expired"} {
		scenario(t, func(w *world) {
			id := w.say("1", refund17).WaitingOn[0].ID
			w.store.onAppend(0, func(land func() error) error {
				switch rival {
				case "deny":
					must(w.decide(id, "deny"))(w)
				case "cancel":
					must(w.process().Cancel(w.Context(), caller, main, "1"))(w)
				default:
					w.later(72 * time.Hour)
				}
				return land()
			})
			_, err := w.decide(id, "approve")
			w.refused(err, "already_decided")
			w.contains(err.Error(), want)
			w.work()
			w.equal(w.ran(), "")
			w.equal(w.turn("1").Ended(), true)
		})
	}
}

func TestALateApprovalFindsTheRequestExpiredEvenBeforeTheSweep(t *testing.T) {
	scenario(t, func(w *world) {
		id := w.say("1", refund17).WaitingOn[0].ID
		time.Sleep(72 * time.Hour)
		approval, err := w.decide(id, "approve")
		w.refused(err, "already_decided")
		w.equal(approval.Status, "expired")
	})
}

func TestAnEditIsCheckedAgain(t *testing.T) {
	scenario(t, func(w *world) {
		id := w.say("1", refund17).WaitingOn[0].ID
		edit := func(input string) error {
			_, err := w.process().Decide(w.Context(), caller, id, engine.Decision{Decision: "approve", Input: json.RawMessage(input)})
			return err
		}
		w.contains(edit(`{"order":17}`).Error(), "invalid arguments")
		w.contains(edit(`{"order":"internal-1"}`).Error(), "policy forbids")
		w.check(edit(`{"order":"17","amount":20}`))
		w.check(edit(`{"amount":20.0,"order":"17"}`))
		_, err := w.decide(id, "approve")
		w.refused(err, "already_decided")
		w.work()
		w.equal(string(w.calls[0].Input), `{"order":"17","amount":20}`)
		w.equal(w.calls[0].Approval, id)
	})
}

func TestAModelThatInsistsAfterADenialIsStopped(t *testing.T) {
	scenario(t, func(w *world) {
		must(w.decide(w.say("1", strings.Repeat(refund17+";", 20)).WaitingOn[0].ID, "deny"))(w)
		w.work()
		w.failed(w.turn("1"), "denied_repeatedly")
		w.equal(w.notified(), "approval.requested approval.resolved turn.failed")
	})
}

func TestPermissionModes(t *testing.T) {
	for mode, want := range map[string]string{"bypass": "lookup refund", "read_only": "lookup"} {
		scenario(t, func(w *world) {
			req := request("1", "lookup {};"+refund17+`; refund {"order":"internal-1"}`)
			req.PermissionMode = mode
			must(w.process().Send(w.Context(), caller, main, req))(w)
			w.work()
			w.equal(w.turn("1").Status, "completed")
			w.equal(w.ran(), want)
		})
	}
}
