package cli

import (
	"regexp"
	"testing"
)

func TestBranchesAreForkedUsedAndMerged(t *testing.T) {
	u := newUser(t)
	u.dev()
	u.askRefund("s")
	u.run("branch fork s retry", 0, "forked from main", "tarry send s TEXT --branch retry")
	u.run("branch fork s retry", 1, "already has")
	u.run("branch fork s early --from retry --at 1", 0, "forked from retry at event 1")
	u.run("branch fork s late --at 9999", 1, "past the head")
	u.run("branch fork s late --at -1", 2, "an event's seq")
	u.run("branch frok s late", 2, "frok")
	u.run("send s Hello --branch ''", 2, "--branch is empty")
	u.run("send s Hello --branch nowhere", 1, "no branch")

	approval := regexp.MustCompile(`apr_\w+`).FindString(u.run("send s 'Refund order 17' --branch early", 0, "is pending", "branch    early"))
	u.run("branch merge s early", 1, "has not ended")
	u.run("approve "+approval+" --wait", 0, "refunded $120")
	u.run("cancel s --branch early", 1, "no turn")
	u.run("branch merge s early --into retry", 0, "merged into retry")
	u.run("send s Hello --branch early", 1, "has been merged")
	u.run("restore s --branch retry", 0, "No message is missing")
	u.run("restore s", 1, "has not ended")
	u.run("branch list s", 0, "main", "active", "merged into retry")
}

func TestSendingToABusySession(t *testing.T) {
	u := newUser(t)
	u.dev()
	approval := u.askRefund("s")
	u.run("send s Hello --when-busy later", 1, "queue, steer, interrupt or reject")
	u.run("send s Hello --when-busy reject", 1, "is busy")
	u.run("send s 'Any news?' --when-busy steer", 0, approval)
	u.run("send s Hello --when-busy interrupt", 0, "I can refund an order")
	u.run("approve "+approval, 1, "cancelled")
}
