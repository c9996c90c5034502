package journal

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/tarry-run/tarry/internal/store"
)

func TestOfTwoDraftsOneTakesTheSlot(t *testing.T) {
	f := newFixture(t)
	loser, stale := f.process(), f.head
	f.add(queued("t1", "hello"))

	// Even the same events at the same time are another writer's.
	if _, err := loser.Append(t.Context(), draft(stale, queued("t1", "hello"))); !errors.Is(err, ErrSlotTaken) {
		t.Fatalf("got %v, want ErrSlotTaken", err)
	}
	f.equal(2, f.observed)

	var err error
	f.head, err = loser.CatchUp(t.Context(), stale)
	f.must(err)
	f.add(queued("t2", "again"))
	f.equal([]string{"t1", "t2"}, inbox(f.head))
	f.checkColdLoad()
}

func TestAPutThatReportsFailureCommitsOnce(t *testing.T) {
	for name, firstTry := range map[string]func(write func() error) error{
		"it did not land":         func(func() error) error { return errDown },
		"it landed":               func(write func() error) error { return errors.Join(write(), errDown) },
		"its own retry conflicts": func(write func() error) error { return errors.Join(write(), write()) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.onAppend = func(write func() error) error {
					f.onAppend = nil
					return firstTry(write)
				}
				f.add(queued("t1", "hello"))
				f.equal(2, f.observed)
				f.checkColdLoad()
			})
		})
	}
}

func TestAppendGivesUpOnAStoreThatStaysDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, tries := newFixture(t), 0
		f.onAppend = func(func() error) error {
			tries++
			return errDown
		}
		_, err := f.journals.Append(t.Context(), draft(f.head, queued("t1", "hello")))
		f.failsWith(err, "append to acme/inc/main: the store is down")
		f.equal(appendTries, tries)
		f.checkColdLoad()
	})
}

func TestAnEmptyDraftWritesNothing(t *testing.T) {
	f := newFixture(t)
	f.onAppend = func(func() error) error { return store.ErrConflict }
	f.add()
	f.equal(1, f.observed)
}

func TestALoadReadsOnFromItsCache(t *testing.T) {
	f := newFixture(t)
	reader := f.process()
	_, err := reader.Load(t.Context(), f.head.Name)
	f.must(err)
	f.add(queued("t1", "hello"))

	f.read = 0
	s, err := reader.Load(t.Context(), f.head.Name)
	f.must(err)
	f.equal(f.head, s)
	f.equal(1, f.read)
}

func TestAScanMayStartInsideACommit(t *testing.T) {
	f := newFixture(t)
	f.add(queued("t1", "one"), queued("t2", "two"))
	f.add(queued("t3", "three"))
	turns := map[uint64]string{}
	for r, err := range f.journals.Scan(t.Context(), f.head.Name, 2) {
		f.must(err)
		turns[r.Seq] = r.Event.(*TurnQueued).Turn
	}
	f.equal(map[uint64]string{3: "t2", 4: "t3"}, turns)
}
