// Package sqlite keeps a store and queues in one SQLite file, which several
// processes may have open. A write is on disk before it is acknowledged.
package sqlite

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// schema is version 1, which migrate brings up to date.
//
//go:embed schema.sql
var schema string

const (
	schemaVersion = 3
	// lockTimeout is how long a write waits for one in another process.
	lockTimeout = 30 * time.Second
	maxReaders  = 8
)

// DB is an open file.
type DB struct {
	readers *statements
	writer  *writer
	changes signals
	close   func() error
}

// Open opens the file at path, creating it and its directory if need be, for
// their owner alone. It refuses a file that a newer Tarry has written.
func Open(path string) (*DB, error) {
	db, err := open(context.Background(), path)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

func open(ctx context.Context, path string) (*DB, error) {
	uri, err := create(path)
	if err != nil {
		return nil, err
	}
	pool, err := sql.Open("sqlite", uri)
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(maxReaders + 1)
	pool.SetMaxIdleConns(maxReaders + 1)
	if err := useWAL(ctx, pool); err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	db := &DB{readers: &statements{on: pool}, writer: startWriter(conn)}
	db.close = sync.OnceValue(func() error {
		db.writer.stop()
		return errors.Join(db.writer.tx.close(), db.readers.close(), conn.Close(), pool.Close())
	})
	if err := db.writer.do(ctx, migrate); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Close waits for the writes under way and closes the file.
func (db *DB) Close() error { return db.close() }

// create makes sure that the file exists, and returns the driver's name for it.
func create(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	// An existing file must not be opened here: closing any descriptor of a
	// file drops every lock that this process holds on it.
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = f.Close()
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	uri := url.URL{
		Scheme: "file",
		Path:   "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"_pragma": {
			fmt.Sprintf("busy_timeout(%d)", lockTimeout.Milliseconds()),
			"synchronous(FULL)",
			"fullfsync(ON)", // on macOS, a plain fsync does not reach the disk
			"foreign_keys(ON)",
		}}.Encode(),
	}
	return uri.String(), nil
}

// useWAL switches the file to write-ahead logging. When two processes try at
// once SQLite fails one without waiting, so the waiting is done here.
func useWAL(ctx context.Context, pool *sql.DB) error {
	deadline := time.Now().Add(lockTimeout)
	for {
		_, err := pool.ExecContext(ctx, "PRAGMA journal_mode = WAL")
		failure, ok := errors.AsType[*driver.Error](err)
		if !ok || failure.Code()&0xff != codes.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func migrate(ctx context.Context, tx *statements) error {
	version, err := one(ctx, tx, column[int], "PRAGMA user_version")
	if err != nil {
		return err
	}
	switch version {
	case schemaVersion:
		return nil
	case 0:
		if _, err := tx.exec(ctx, schema); err != nil {
			return err
		}
		fallthrough
	case 1:
		// Nothing says when the messages that are there were sent, so their time starts now.
		if _, err := tx.exec(ctx, fmt.Sprintf(`
			ALTER TABLE messages ADD COLUMN sent_at INTEGER NOT NULL DEFAULT %d;
			CREATE INDEX messages_sent ON messages (sent_at)`, time.Now().UnixMilli())); err != nil {
			return err
		}
		fallthrough
	case 2:
		_, err := tx.exec(ctx, fmt.Sprintf(`
			ALTER TABLE records ADD COLUMN expires INTEGER; -- Unix seconds
			CREATE INDEX records_expires ON records (expires) WHERE expires IS NOT NULL;
			PRAGMA user_version = %d`, schemaVersion))
		return err
	default:
		return fmt.Errorf("its schema has version %d, and this Tarry reads version %d: upgrade Tarry, or use another data directory", version, schemaVersion)
	}
}
