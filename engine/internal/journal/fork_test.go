package journal

import (
	"errors"
	"testing"

	"github.com/tarry-run/tarry/internal/store"
)

// fork makes the head a new branch, which has the old one's events through at.
func (f *fixture) fork(branch string, at uint64) {
	source := f.head.Name
	var err error
	f.head, err = f.journals.Fork(f.t.Context(), source, at, branch)
	f.must(err)
	f.add(&Forked{From: source.Branch})
}

func TestAForkReadsItsSourceUpToTheForkPoint(t *testing.T) {
	f := newFixture(t)
	f.add(queued("t1", "shared"), queued("t2", "main's alone"))
	main := f.head

	f.fork("side", 2) // inside a commit
	f.add(queued("t3", "shared by both forks"), queued("t4", "side's alone"))
	f.equal([]string{"t1", "t3", "t4"}, inbox(f.head))
	f.checkColdLoad()

	f.fork("twig", 4)
	f.equal([]string{"t1", "t3"}, inbox(f.head))
	f.checkColdLoad()
	q, err := At[*TurnQueued](t.Context(), f.process(), f.head.Name, 2)
	f.must(err)
	f.equal("t1", q.Turn)

	f.head = main
	f.checkColdLoad()
}

func TestAForkCopiesNothingAndInheritsNoEffects(t *testing.T) {
	f := newFixture(t)
	f.addTurns(14) // one snapshot is stored, and the next is due
	f.equal(true, f.head.base.stale())
	f.equal(14, len(f.head.Effects))

	f.fork("side", f.head.Seq)
	f.equal([]Effect(nil), f.head.Effects)
	f.equal([]string{"acme/inc/main/snapshots/22"}, f.Blobs())
	f.checkColdLoad()
}

func TestAForkPointMustExist(t *testing.T) {
	f := newFixture(t)
	if _, err := f.journals.Fork(t.Context(), f.head.Name, 2, "side"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("got %v, want ErrNotFound", err)
	}
}
