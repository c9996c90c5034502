package kernel

import (
	"fmt"
	"slices"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/ledger"
)

// maxOutcome is the size of the output that a merge hands on.
const maxOutcome = 32 << 10

// Fork makes a branch's first commit. Whatever was open at the fork goes on in
// the source, so here it is closed, and never run or announced.
func Fork(d *journal.Draft, from string) {
	d.Emit(&journal.Forked{From: from})
	cancelled := journal.Ending{Status: journal.Cancelled}
	if t := d.Turn; t != nil {
		for _, c := range openCalls(t) {
			(&kernel{Draft: d}).finishUnknown(c, "the conversation was forked before this call had its result, and only the original carries on with it")
		}
		d.Emit(&journal.NoticeAdded{Turn: t.ID, Text: notice("The conversation was forked here, and this turn goes on elsewhere. Do not take it up again unless you are asked to.")})
		for _, id := range append(slices.Clone(t.Joined), t.ID) {
			d.Emit(&journal.TurnEnded{Outcome: journal.Outcome{Turn: id, Generation: t.Generation, Ending: cancelled}, Inherited: true})
		}
	}
	for len(d.Inbox) > 0 {
		d.Emit(&journal.TurnEnded{Outcome: journal.Outcome{Turn: d.Inbox[0].Turn, Ending: cancelled}, Inherited: true})
	}
}

// Merge freezes an idle branch.
func Merge(d *journal.Draft, into string) {
	outcome := ledger.Block{
		Type: fmt.Sprintf("branch:%.120s", d.Name.Branch), Stability: ledger.Stable,
		Title:   "The outcome of " + d.Name.Branch + ", a branch of this conversation",
		Content: "Nothing was done on it.",
	}
	switch last := d.Last; {
	case last == nil:
	case last.Status == journal.Completed:
		outcome.Content = clip(last.Output, maxOutcome)
	default:
		outcome.Content = fmt.Sprintf("Its last turn ended as %s. %s", last.Status, last.Message)
	}
	d.Emit(&journal.Merged{Into: into, Outcome: outcome})
}
