package e2e_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
)

// Whichever comes first, every caller's answer must agree with the record.
func TestApproveDenyExpiryAndCancelHaveOneWinner(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(treeAgent() + "policy: {approval_timeout: 2s}")
		for round, early := range []time.Duration{time.Second, 5 * time.Millisecond, 0} {
			paid := len(w.tools.calls("pay"))
			turn := w.send("s", "down pay "+encode(round))
			a := w.notified("approval.requested").Approval
			time.Sleep(time.Until(a.ExpiresAt.Add(-early))) // the store keeps its own time

			var approveErr, denyErr, cancelErr error
			var callers sync.WaitGroup
			callers.Go(func() { _, approveErr = w.api.Decide(w.ctx, a.ID, approve) })
			callers.Go(func() { _, denyErr = w.api.Decide(w.ctx, a.ID, deny) })
			callers.Go(func() { _, cancelErr = w.api.Cancel(w.ctx, "s", turn.ID) })
			callers.Wait()
			w.ok(cancelErr)
			w.eventually("the turn to end", func() bool { return w.refresh(turn).Ended() })

			var winner engine.Approval
			w.eventually("the record", func() bool {
				var err error
				winner, err = w.api.Approval(w.ctx, a.ID)
				w.ok(err)
				return winner.Status != "pending"
			})
			w.Logf("%v before expiry: %s", early, winner.Status)
			for status, err := range map[string]error{"approved": approveErr, "denied": denyErr} {
				if status == winner.Status {
					w.ok(err)
					continue
				}
				w.refused(err, http.StatusConflict)
				w.contains(err.Error(), "already "+winner.Status)
			}
			equal(w, "the notification", w.notified("approval.resolved").Approval.Status, winner.Status)
			equal(w, "the child's events", w.events(a.SessionID, "approval."), []string{"approval.requested", "approval.resolved"})
			// The cancel may still stop a call that was approved.
			if ran := len(w.tools.calls("pay")) - paid; ran > 1 || ran == 1 && winner.Status != "approved" {
				w.Fatalf("a call that was %s ran %d times", winner.Status, ran)
			}
		}
	})
}
