package journal

import (
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
)

// turnWith commits a turn whose input a step has taken in, and then what happens in it.
// That is given the input's id.
func (f *fixture) turnWith(text string, then func(input string) Event) {
	id := ItemID(f.head.Seq)
	f.add(queued(id, text), started(id))
	input := ItemID(f.head.Seq)
	f.add(&StepStarted{Turn: id})
	if then != nil {
		f.add(then(input))
	}
	f.add(ended(id))
}

// checkRestores restores the window, which must then hold a summary and these texts.
func (f *fixture) checkRestores(count int, summary string, texts ...string) {
	f.t.Helper()
	e, err := f.journals.Lost(f.t.Context(), f.head)
	f.must(err)
	f.add(e)
	var got []string
	for _, item := range f.head.Window.Items {
		got = append(got, item.Message.Text())
	}
	f.equal([]any{count, summary, texts}, []any{e.Count, f.head.Window.Summary, got})
	f.checkColdLoad()
	again, err := f.journals.Lost(f.t.Context(), f.head)
	f.must(err)
	f.equal((*Restored)(nil), again)
}

func dropped(input string) Event { return &RolledBack{Drop: []string{input}} }

func compacted(count int, summary string, why ledger.Reason) func(string) Event {
	return func(string) Event { return &Compacted{Cut: Cut{Count: count}, Summary: summary, Reason: why} }
}

func TestARestoreLeavesOutWhatWasTakenOutOnPurpose(t *testing.T) {
	f := newFixture(t)
	f.add(queued("a", "secret"), &TurnStarted{Admitted: Admitted{Turn: "a", Parts: model.TextParts("by middleware")}}, ended("a"))
	f.turnWith("secret", func(input string) Event {
		m := model.Message{Role: model.User, Parts: model.TextParts("by a hook")}
		return &InputsRevised{Drop: []string{input}, Inputs: []ledger.Item{ledger.NewItem(input, m)}}
	})
	f.turnWith("refused by a hook", func(input string) Event { return &InputsRevised{Drop: []string{input}} })
	f.turnWith("proven", func(input string) Event { return &RolledBack{Drop: []string{input}, Reason: "a probe"} })
	f.add(queued("b", "no hook saw it"), started("b"))
	f.add(dropped(ItemID(f.head.Seq)), ended("b"))
	f.turnWith("kept", compacted(2, "dropped", ledger.HardTruncation))
	f.checkRestores(2, "", "by middleware", "by a hook", "kept")
}

func TestARestoreKeepsTheLastSummaryFromBeforeTheDamage(t *testing.T) {
	f := newFixture(t)
	f.turnWith("1", nil)
	f.turnWith("2", compacted(1, "of 1", ledger.Compression))
	f.turnWith("3", func(input string) Event {
		return &RolledBack{Replace: map[string][]model.Part{input: model.TextParts("set aside")}}
	})
	f.turnWith("4", compacted(1, "of 1, and dropped", ledger.HardTruncation))
	f.turnWith("5", compacted(2, "of 1 and 4", ledger.Compression))
	f.checkRestores(3, "of 1", "2", "3", "4", "5")

	f.turnWith("6", compacted(4, "of 1 to 5", ledger.Compression))
	f.turnWith("7", dropped)
	f.checkRestores(1, "of 1 to 5", "6", "7")
}

func TestARestoreOfALongHistoryKeepsLaterSummaries(t *testing.T) {
	f := newFixture(t)
	f.turnWith("lost", dropped)
	f.turnWith(strings.Repeat("x", maxUnsummarised), nil)
	f.turnWith("last", compacted(1, "of the long one", ledger.Compression))
	f.checkRestores(1, "of the long one", "lost", "last")
}
