package sqlite

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/store"
	"github.com/tarry-run/tarry/internal/store/storetest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "tarry.db") }

func openAt(t testing.TB, path string) (*DB, queue.Set) {
	t.Helper()
	db, err := Open(path)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	queues, err := db.Queues()
	check(t, err)
	return db, queues
}

func TestStore(t *testing.T) {
	storetest.Store(t, func(t *testing.T) store.Store {
		db, _ := openAt(t, tempPath(t))
		return db.Store()
	})
}

func TestQueues(t *testing.T) {
	open := func(t *testing.T) queue.Set {
		_, queues := openAt(t, tempPath(t))
		return queues
	}
	storetest.Queues(t, open)
	storetest.LocalQueues(t, open)
}

func TestOddPathsNameTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new dir #1", "é 100%41?mode=memory&.db")
	db, _ := openAt(t, path)
	check(t, db.Close())
	info, err := os.Stat(path)
	check(t, err)
	if info.Size() == 0 || info.Mode().Perm() != 0o600 {
		t.Errorf("the file has %d bytes and mode %v, want a schema that only its owner can read", info.Size(), info.Mode())
	}
	if err := db.Store().PutBlob(t.Context(), "late", nil); !errors.Is(err, errClosed) {
		t.Errorf("a write after Close gave %v", err)
	}
}

func TestWritesAreSynced(t *testing.T) {
	db, _ := openAt(t, tempPath(t))
	got, err := one(t.Context(), db.writer.tx, column[string],
		`SELECT journal_mode || ' ' || synchronous FROM pragma_journal_mode, pragma_synchronous`)
	check(t, err)
	if got != "wal 2" {
		t.Errorf("journal_mode and synchronous are %s, want wal 2 (FULL)", got)
	}
}

func TestUnreadableFilesAreRefused(t *testing.T) {
	newer, other := tempPath(t), tempPath(t)
	db, _ := openAt(t, newer)
	_, err := db.writer.tx.exec(t.Context(), fmt.Sprint("PRAGMA user_version = ", schemaVersion+1))
	check(t, errors.Join(err, os.WriteFile(other, []byte("somebody's notes"), 0o600)))
	for path, cause := range map[string]string{newer: "upgrade Tarry", other: "not a database"} {
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want an error with the path and %q", err, cause)
		}
	}
}

func TestMessagesThatNobodyReadsLeaveTheFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := tempPath(t)
		old, err := sql.Open("sqlite", path)
		check(t, err)
		_, err = old.ExecContext(t.Context(), schema+`PRAGMA user_version = 1;
			INSERT INTO messages (id, queue, fifo_group) VALUES ('1', 'notifications', '');
			INSERT INTO payloads VALUES ('1', '{}', 'from version 1')`)
		check(t, errors.Join(err, old.Close()))

		db, queues := openAt(t, path)
		time.Sleep(time.Hour)
		check(t, queues.Notifications.Send(t.Context(), queue.Message{Body: "new"}))
		time.Sleep(queue.Retention - time.Hour - time.Second)
		for _, want := range []int{2, 1, 0} {
			_, err := queues.Runs.Receive(t.Context(), 1, time.Minute, 0)
			check(t, err)
			got, err := one(t.Context(), db.readers, column[int], `SELECT count(*) FROM payloads`)
			check(t, err)
			if got != want {
				t.Errorf("the file holds %d messages, want %d", got, want)
			}
			time.Sleep(time.Hour)
		}
	})
}

func TestManyOpenOneNewFile(t *testing.T) {
	path := tempPath(t)
	var group errgroup.Group
	var winners atomic.Int32
	for range 8 {
		group.Go(func() error {
			db, err := Open(path)
			if err != nil {
				return err
			}
			if err := db.Store().Append(t.Context(), "j", store.Commit{}); err == nil {
				winners.Add(1)
			} else if !errors.Is(err, store.ErrConflict) {
				t.Error(err)
			}
			return db.Close()
		})
	}
	check(t, group.Wait())
	if winners.Load() != 1 {
		t.Errorf("%d appends won, want 1", winners.Load())
	}
}

func TestReceiveNoticesAnotherOpenersSend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := tempPath(t)
		_, here := openAt(t, path)
		_, there := openAt(t, path)
		sent, start := make(chan error), time.Now()
		time.AfterFunc(time.Millisecond, func() { sent <- there.Approvals.Send(t.Context(), queue.Message{Body: "m"}) })
		batch, err := here.Approvals.Receive(t.Context(), 1, time.Minute, time.Hour)
		check(t, errors.Join(err, <-sent))
		if len(batch) != 1 || time.Since(start) > pollInterval {
			t.Errorf("received %v after %s, want the message within one poll", batch, time.Since(start))
		}
	})
}

func TestAFailedWriteIsUndoneAlone(t *testing.T) {
	db, _ := openAt(t, tempPath(t))
	put := func(name string, outcome error) write {
		return write{change: func(ctx context.Context, tx *statements) error {
			_, err := tx.exec(ctx, `INSERT INTO blobs (name) VALUES (?)`, name)
			return errors.Join(err, outcome)
		}}
	}
	outcomes := make([]error, 3)
	check(t, db.writer.commit(t.Context(), []write{put("a", nil), put("b", store.ErrConflict), put("c", nil)}, outcomes))
	kept, err := all(t.Context(), db.readers, column[string], `SELECT name FROM blobs ORDER BY name`)
	check(t, err)
	if fmt.Sprint(kept) != "[a c]" || !errors.Is(outcomes[1], store.ErrConflict) {
		t.Errorf("kept %v with outcomes %v, want b alone to fail", kept, outcomes)
	}
}

func TestAcknowledgedWritesSurviveAKill(t *testing.T) {
	const pathVariable, acknowledged = "TARRY_TEST_SQLITE_WRITER", 50
	if path := os.Getenv(pathVariable); path != "" {
		db, queues := openAt(t, path)
		for seq := uint64(0); ; seq++ {
			check(t, db.Store().Append(t.Context(), "j", store.Commit{Seq: seq}))
			check(t, queues.Turns.Send(t.Context(), queue.Message{Group: "g", Body: fmt.Sprint(seq)}))
			fmt.Println(seq)
		}
	}
	path := tempPath(t)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), pathVariable+"="+path)
	out, err := child.StdoutPipe()
	check(t, errors.Join(err, child.Start()))
	lines := bufio.NewScanner(out)
	for seq := range acknowledged {
		if !lines.Scan() || lines.Text() != fmt.Sprint(seq) {
			t.Fatalf("the writer said %q", lines.Text())
		}
	}
	check(t, child.Process.Kill())
	_ = child.Wait() // reports the kill

	db, queues := openAt(t, path)
	commits, err := db.Store().Read(t.Context(), "j", 0, acknowledged)
	check(t, err)
	if len(commits) != acknowledged {
		t.Fatalf("%d commits survived, want %d", len(commits), acknowledged)
	}
	for seq := range acknowledged {
		batch, err := queues.Turns.Receive(t.Context(), 1, time.Hour, 0)
		if err != nil || len(batch) != 1 || batch[0].Body != fmt.Sprint(seq) {
			t.Fatalf("message %d: got %v, %v", seq, batch, err)
		}
		check(t, queues.Turns.Delete(t.Context(), batch[0].Receipt))
	}
}

func BenchmarkAppendFrom32Sessions(b *testing.B) {
	db, _ := openAt(b, tempPath(b))
	data := make([]byte, 1<<10)
	var group errgroup.Group
	var taken atomic.Int64
	b.ResetTimer()
	for session := range 32 {
		group.Go(func() (err error) {
			for seq := uint64(0); err == nil && taken.Add(1) <= int64(b.N); seq++ {
				err = db.Store().Append(b.Context(), fmt.Sprint(session), store.Commit{Seq: seq, Data: data})
			}
			return err
		})
	}
	check(b, group.Wait())
}

func TestExpiredRecordsAreRemoved(t *testing.T) {
	db, err := Open(filepath.Join(t.TempDir(), "tarry.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	storetest.RemovesExpired(t, db.Store())
}
