package sim

import (
	"slices"

	"github.com/tarry-run/tarry/engine"
)

// checkGates requires that what needs an approval ran only after one, with its
// arguments, and that the approvals which people see are those of the journal.
func checkGates(w *world, h *history) {
	calls := w.calls(h)
	for _, c := range calls {
		t := tools[c.Name]
		repeatsUnknown := !t.readOnly && slices.ContainsFunc(calls, func(old *call) bool {
			return old.life == c.life && old.unknown() && old.result.Seq < c.askedAt && old.Name == c.Name && string(old.Input) == string(c.Input)
		})
		want := c.Input
		var a engine.Approval
		if c.approval != nil {
			a = *c.approval.Approval
			checkApproval(w, c, a)
		}
		if len(a.EditedInput) > 0 {
			w.reached["approval edited"]++
			want = a.EditedInput
		}
		for _, run := range c.runs {
			approved := a.Status == "approved" && run.Approval == a.ID && !run.at.Before(a.DecidedAt) &&
				len(c.intents) > 0 && c.approval.Seq < c.intents[0].Seq
			switch {
			case t.forbidden:
				w.failf("P3", "%s %s ran against the policy", c.Name, c.ID)
			case (t.gated || repeatsUnknown || a.ID != "") && !approved:
				w.failf("P3", "%s %s ran, and its approval is %q", c.Name, c.ID, a.Status)
			case string(run.Input) != string(want):
				w.failf("P3", "%s %s ran with %s in place of %s", c.Name, c.ID, run.Input, want)
			}
		}
	}
	for _, s := range w.sessions {
		listed := all(w, func(p engine.Page) (engine.List[engine.Approval], error) {
			return w.observer().Approvals(unbounded, s.caller(), engine.ApprovalFilter{}, p)
		})
		for _, a := range listed {
			if final := h.approvals[a.ID]; a.Status == "pending" || a.Status != final.Status || a.DecidedBy != final.DecidedBy {
				w.failf("P3", "%s is listed as %s, and the journal says %s", a.ID, a.Status, final.Status)
			}
		}
	}
}

func checkApproval(w *world, c *call, a engine.Approval) {
	w.reached["approval "+a.Status]++
	if a.Tool != c.Name || string(a.Input) != string(c.Input) {
		w.failf("P3", "%s showed %s %s for the call %s %s", a.ID, a.Tool, a.Input, c.Name, c.Input)
	}
	if inTime := a.DecidedAt.Before(a.ExpiresAt); a.Status != "cancelled" && inTime == (a.Status == "expired") {
		w.failf("P3", "%s was %s at %s, and expires at %s", a.ID, a.Status, a.DecidedAt, a.ExpiresAt)
	}
}
