package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/internal/retry"
	"github.com/tarry-run/tarry/internal/store"
)

const (
	// A scope holds up to maxFacts in maxMemory bytes.
	maxFacts  = 1000
	maxMemory = 128 << 10
	// roomTries is how often a writer looks for room that later writers have yet to give
	// back, which takes a second or so.
	roomTries = 8
)

// factSet is one scope in the store. Each fact has a record that is named for its words,
// so writers of different facts never meet, and a write costs the same in any scope.
type factSet struct {
	db  *records.DB
	key store.Key
}

// factList is a scope's facts, oldest first. One with no Order is in the scope's Memory.
type factList []records.Fact

func (l factList) texts() []string {
	texts := make([]string, len(l))
	for i, f := range l {
		texts[i] = f.Text
	}
	return texts
}

func (l factList) index(fact string) int {
	line := oneLine(fact)
	return slices.IndexFunc(l, func(f records.Fact) bool { return oneLine(f.Text) == line })
}

func (l factList) fits() bool {
	size := 0
	for _, f := range l {
		size += len(f.Text)
	}
	return len(l) <= maxFacts && size <= maxMemory
}

// read returns the scope, in one request.
func (s factSet) read(ctx context.Context) (list factList, err error) {
	type row struct {
		records.Memory
		records.Fact
	}
	inMemory := map[string]bool{} // the Memory's key sorts first
	err = records.Each(ctx, s.db, records.Group(s.key, 2*maxFacts), func(_ string, row row) (bool, error) {
		for _, text := range row.Facts {
			list, inMemory[oneLine(text)] = append(list, records.Fact{Text: text}), true
		}
		if row.Text != "" && (len(inMemory) == 0 || !inMemory[oneLine(row.Text)]) {
			list = append(list, row.Fact)
		}
		return true, nil
	})
	slices.SortStableFunc(list, func(a, b records.Fact) int { return cmp.Compare(a.Order, b.Order) })
	return list, err
}

// add puts a fact in the scope unless it is there, and returns the scope. That lacks the
// fact if there was no room.
func (s factSet) add(ctx context.Context, fact string) (list factList, err error) {
	w := records.Write{Key: records.FactKey(s.key, oneLine(fact))}
	err = retry.OnConflict(ctx, func() (bool, error) {
		if list, err = s.read(ctx); err != nil {
			return true, err
		}
		w.Version = records.NewVersion()
		if at := list.index(fact); at >= 0 {
			if w.Value = list[at]; list[at].Order == 0 {
				return true, nil
			}
			// Its first writer may be about to take it back, which a new version prevents.
			return s.db.Put(ctx, w, store.Any)
		}
		next := records.Fact{Text: fact, Order: time.Now().UnixMicro()}
		if len(list) > 0 { // this clock may be behind the last writer's
			next.Order = max(next.Order, list[len(list)-1].Order+1)
		}
		if w.Value = next; !append(list, next).fits() {
			return true, nil
		}
		won, err := s.db.Put(ctx, w, store.Absent)
		if won {
			list, err = s.confirm(ctx, fact, w)
		}
		return won, err
	})
	return list, err
}

// confirm returns the scope after w has put a fact in it. Writers who saw room for one
// may have overfilled it together. The latest then take theirs back, and so do the others
// if that does not make room.
func (s factSet) confirm(ctx context.Context, fact string, w records.Write) (factList, error) {
	for try := range roomTries {
		list, err := s.read(ctx)
		at := list.index(fact)
		switch {
		case err != nil:
			return nil, err
		case at < 0: // it has been forgotten since, and was not refused
			return append(list, records.Fact{Text: fact}), nil
		case list.fits():
			return list, nil
		}
		if !list[:at+1].fits() {
			break
		}
		if err := journal.Backoff(ctx, try); err != nil {
			return nil, err
		}
	}
	if err := s.db.Remove(ctx, w.Key, w.Version); err != nil {
		return nil, err
	}
	return s.read(ctx)
}

// remove takes a fact out of the scope if it is there, and returns the scope.
func (s factSet) remove(ctx context.Context, fact string) (factList, error) {
	line := oneLine(fact)
	if err := s.db.Remove(ctx, records.FactKey(s.key, line), store.Any); err != nil {
		return nil, err
	}
	list, err := s.read(ctx)
	at := list.index(fact)
	if err != nil || at < 0 || list[at].Order != 0 {
		return list, err
	}
	return slices.Delete(list, at, at+1), retry.OnConflict(ctx, func() (bool, error) {
		m, version, err := records.Get[records.Memory](ctx, s.db, s.key)
		if err != nil || version == store.Absent {
			return true, err
		}
		m.Facts = slices.DeleteFunc(m.Facts, func(f string) bool { return oneLine(f) == line })
		return s.db.Put(ctx, records.Write{Key: s.key, Value: m}, version)
	})
}
