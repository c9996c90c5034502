package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"sync"

	"github.com/tarry-run/tarry/internal/store"
)

// statements runs SQL on a pool or a connection, preparing each text once. SQLite
// would prepare one with "LIMIT ?" again for each value, so they say "LIMIT +?".
type statements struct {
	on interface {
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	mu       sync.Mutex
	prepared map[string]*sql.Stmt
}

func (s *statements) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stmt, ok := s.prepared[query]; ok {
		return stmt, nil
	}
	stmt, err := s.on.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	if s.prepared == nil {
		s.prepared = map[string]*sql.Stmt{}
	}
	s.prepared[query] = stmt
	return stmt, nil
}

func (s *statements) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stmt := range s.prepared {
		err = errors.Join(err, stmt.Close())
	}
	return err
}

// exec reports whether the statement changed a row.
func (s *statements) exec(ctx context.Context, query string, args ...any) (bool, error) {
	stmt, err := s.prepare(ctx, query)
	if err != nil {
		return false, err
	}
	result, err := stmt.ExecContext(ctx, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// scanner reads the current row of a result.
type scanner[T any] func(*sql.Rows) (T, error)

// all returns every row of a query.
func all[T any](ctx context.Context, s *statements, scan scanner[T], query string, args ...any) ([]T, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// Queries are short, and watching a context costs each a goroutine.
	ctx = context.WithoutCancel(ctx)
	stmt, err := s.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	rows, err := stmt.QueryContext(ctx, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	var values []T
	for rows.Next() {
		v, err := scan(rows)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, rows.Err()
}

// one returns the first row of a query, or store.ErrNotFound.
func one[T any](ctx context.Context, s *statements, scan scanner[T], query string, args ...any) (T, error) {
	values, err := all(ctx, s, scan, query, args...)
	if len(values) == 0 {
		var none T
		return none, cmp.Or(err, store.ErrNotFound)
	}
	return values[0], err
}

// column scans a row of one column.
func column[T any](rows *sql.Rows) (v T, err error) {
	err = rows.Scan(&v)
	return v, err
}
