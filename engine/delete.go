package engine

import (
	"context"
	"errors"
	"time"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/store"
)

// purgeAfter outlasts the longest invocation and every cached state, so nothing
// that knew a journal can write to it once it is gone.
const purgeAfter = 15*time.Minute + journal.CacheLife + 10*time.Minute

// DeleteSession cancels a session's turns and removes it. Its id is free at
// once; what it stored is purged about half an hour later.
func (e *Engine) DeleteSession(ctx context.Context, c Caller, id string) error {
	s, err := e.session(ctx, c, id)
	if err != nil {
		return err
	}
	_, err = e.append(ctx, input{to: s.Journal(journal.Main), session: &s, apply: func(d *journal.Draft) error {
		kernel.Delete(d)
		return nil
	}})
	if err != nil && !errors.Is(err, errGone) {
		return err
	}
	return e.release(ctx, s)
}

// finishDelete frees an id whose session was deleted by a caller that then died.
func (e *Engine) finishDelete(ctx context.Context, c Caller, id string) error {
	s, version, err := e.lookUp(ctx, c, id)
	if err != nil || version == store.Absent {
		return err
	}
	state, err := e.journals.Load(ctx, s.Journal(journal.Main))
	if err != nil || !state.Deleted {
		return err
	}
	return e.release(ctx, s)
}

// release frees the id of a session whose journal is closed. The wake comes
// first, as the record is the only other way to the journal.
func (e *Engine) release(ctx context.Context, s journal.Session) error {
	if err := e.wake(ctx, wake{Journal: s.Journal(journal.Main)}); err != nil {
		return err
	}
	return e.unlist(ctx, s)
}

// unlistApprovals removes the approvals under a root session.
func (e *Engine) unlistApprovals(ctx context.Context, root journal.Name) error {
	r := store.Range{Space: approvalKey(root.Tenant, "").Space, Prefix: kernel.ApprovalPrefix(root.Incarnation)}
	return each(ctx, e, r, func(id string, row approvalRow) (bool, error) {
		if row.Root.Incarnation != root.Incarnation {
			return true, nil
		}
		if err := e.remove(ctx, pendingKey(root.Tenant, id), store.Any); err != nil {
			return false, err
		}
		return true, e.remove(ctx, approvalKey(root.Tenant, id), store.Any)
	})
}

// unlist removes the records through which a session is found.
func (e *Engine) unlist(ctx context.Context, s journal.Session) error {
	if err := e.unlistApprovals(ctx, s.Journal(journal.Main)); err != nil {
		return err
	}
	listed, version, err := get[journal.Session](ctx, e, sessionKey(s.Tenant, s.ID))
	if err != nil || listed.Incarnation != s.Incarnation {
		return err
	}
	return e.remove(ctx, sessionKey(s.Tenant, s.ID), version)
}

// erase is the last effect of a deleted branch.
func (e *Engine) erase(ctx context.Context, s *journal.State) error {
	if err := e.unlist(ctx, s.Session); err != nil {
		return err
	}
	return e.schedule(ctx, purgeKey(s.Name), time.Now().Add(purgeAfter), chore{Purge: &s.Name})
}

// purge removes what a deleted branch stored.
func (e *Engine) purge(ctx context.Context, n journal.Name) error {
	// A worker that outlived its lease may have listed an approval again.
	if err := e.unlistApprovals(ctx, n); err != nil {
		return err
	}
	return e.store.Purge(ctx, n.String())
}
