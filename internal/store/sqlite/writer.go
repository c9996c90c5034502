package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"runtime"
)

// maxBatch is the number of writes that may share a transaction.
const maxBatch = 128

var errClosed = errors.New("the database is closed")

// writer owns the one connection that writes. Writes that arrive while it waits
// for the disk go into the next transaction together, and so share one fsync.
type writer struct {
	tx            *statements
	writes        chan write
	quit, stopped chan struct{}
}

// change is the body of a write. If it fails, what it did is undone.
type change func(ctx context.Context, tx *statements) error

type write struct {
	change change
	done   chan error
}

func startWriter(conn *sql.Conn) *writer {
	w := &writer{
		tx:      &statements{on: conn},
		writes:  make(chan write),
		quit:    make(chan struct{}),
		stopped: make(chan struct{}),
	}
	go w.run(context.Background())
	return w
}

func (w *writer) stop() {
	close(w.quit)
	<-w.stopped
}

// do applies c atomically and returns once it is on disk. A change that has
// started is not cancelled, since that would undo the rest of its batch.
func (w *writer) do(ctx context.Context, c change) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	done := make(chan error, 1)
	select {
	case w.writes <- write{c, done}:
		return <-done
	case <-w.quit:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *writer) run(ctx context.Context) {
	defer close(w.stopped)
	for {
		select {
		case <-w.quit:
			return
		case first := <-w.writes:
			batch := w.gather(first)
			outcomes := make([]error, len(batch))
			err := w.commit(ctx, batch, outcomes)
			for i, write := range batch {
				// The transaction's failure comes first: a conflict may have
				// been with a write that is now undone.
				write.done <- cmp.Or(err, outcomes[i])
			}
		}
	}
}

// gather returns first and the writes that are already waiting.
func (w *writer) gather(first write) []write {
	runtime.Gosched() // when the cores are busy, this lets more arrive
	batch := []write{first}
	for len(batch) < maxBatch {
		select {
		case next := <-w.writes:
			batch = append(batch, next)
		default:
			return batch
		}
	}
	return batch
}

// commit applies a batch in one transaction, noting each write's outcome.
func (w *writer) commit(ctx context.Context, batch []write, outcomes []error) (err error) {
	run := func(statement string) error {
		_, err := w.tx.exec(ctx, statement)
		return err
	}
	if err := run("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = run("ROLLBACK") // after some errors SQLite has done so itself
		}
	}()
	for i, write := range batch {
		if err := run("SAVEPOINT write"); err != nil {
			return err
		}
		if outcomes[i] = write.change(ctx, w.tx); outcomes[i] != nil {
			if run("ROLLBACK TO write") != nil {
				return outcomes[i] // it took the transaction with it, as a full disk does
			}
		}
		if err := run("RELEASE write"); err != nil {
			return err
		}
	}
	return run("COMMIT")
}
