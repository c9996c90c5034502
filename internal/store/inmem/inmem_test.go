package inmem_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/store"
	"github.com/tarry-run/tarry/internal/store/inmem"
	"github.com/tarry-run/tarry/internal/store/storetest"
)

func TestStore(t *testing.T) {
	storetest.Store(t, func(*testing.T) store.Store { return inmem.NewStore() })
}

func TestQueues(t *testing.T) {
	open := func(*testing.T) queue.Set { return inmem.NewQueues() }
	storetest.Queues(t, open)
	storetest.LocalQueues(t, open)
}

func TestContentsCanBeListed(t *testing.T) {
	ctx, s, q := t.Context(), inmem.NewStore(), inmem.NewQueues().Turns
	var err error
	for _, name := range []string{"c", "b", "a"} {
		err = errors.Join(err,
			s.Append(ctx, name, store.Commit{}),
			s.Put(ctx, store.Record{Key: store.Key{Space: name}, Version: "1"}, store.Absent),
			s.PutBlob(ctx, name+"/blob", nil),
			q.Send(ctx, queue.Message{Group: "g", Body: name}))
	}
	if err := errors.Join(err, s.Purge(ctx, "b"), s.Delete(ctx, store.Key{Space: "c"}, store.Any)); err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(s.Journals(), s.Spaces(), s.Blobs()), "[a c] [a] [a/blob c/blob]"; got != want {
		t.Errorf("the store holds %s, want %s", got, want)
	}
	if left := q.(*inmem.Queue).Messages(); len(left) != 3 || left[0].Body != "c" {
		t.Errorf("the queue holds %v, want three messages with c first", left)
	}
}

func TestExpiredRecordsAreRemoved(t *testing.T) { storetest.RemovesExpired(t, inmem.NewStore()) }
