package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/internal/store"
)

// purgeAfter outlasts the longest invocation and every cached state, so nothing
// that knew a journal can write to it once it is gone.
const purgeAfter = 15*time.Minute + journal.CacheLife + 10*time.Minute

// DeleteSession cancels a session's turns and removes it with its descendants.
// Its id is free at once; what it stored is purged about half an hour later.
func (e *Engine) DeleteSession(ctx context.Context, c Caller, id string) error {
	s, err := e.session(ctx, c, id)
	if err = cmp.Or(err, e.canWake()); err != nil {
		return err
	}
	if !s.IsRoot() {
		return errChild(s, "delete")
	}
	return e.delete(ctx, s, always(kernel.Delete))
}

// delete closes a root session's main branch with apply, and then the rest.
func (e *Engine) delete(ctx context.Context, s journal.Session, apply func(*journal.Draft) error) error {
	_, err := e.append(ctx, input{to: s.Journal(journal.Main), session: &s, apply: apply})
	if err != nil && !errors.Is(err, errGone) {
		return err
	}
	if _, err := e.closeBranches(ctx, s); err != nil { // or they would run on for a moment
		return err
	}
	if err := e.unlistDescendants(ctx, s); err != nil {
		return err
	}
	return e.release(ctx, s)
}

// maxUnlisted is how many descendants a delete hides before it answers.
const maxUnlisted = 128

// unlistDescendants hides a deleted root's descendants from readers, who would
// otherwise find each until its parent is erased.
func (e *Engine) unlistDescendants(ctx context.Context, root journal.Session) error {
	parents, rows := []journal.Name{root.Journal(journal.Main)}, branchKey(root.Journal(""))
	err := each(ctx, e, under(rows), func(_ string, row branchRow) (bool, error) {
		parents = append(parents, root.Journal(row.Name))
		return true, nil
	})
	for left := maxUnlisted; err == nil && left > 0 && len(parents) > 0; parents = parents[1:] {
		err = e.eachChild(ctx, parents[0], func(child journal.Session) (bool, error) {
			parents, left = append(parents, child.Journal(journal.Main)), left-1
			return left > 0, e.removeRecord(ctx, child)
		})
	}
	return err
}

func (e *Engine) eachChild(ctx context.Context, parent journal.Name, visit func(journal.Session) (bool, error)) error {
	r := store.Range{Space: parent.String(), Prefix: childKey(parent, "").ID}
	return each(ctx, e, r, func(_ string, child journal.Session) (bool, error) { return visit(child) })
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
	return each(ctx, e, r, func(id string, row questionRow) (bool, error) {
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
	if err := e.unlistSchedules(ctx, s); err != nil {
		return err
	}
	return e.removeRecord(ctx, s)
}

// removeRecord frees a session's id, unless another incarnation has it.
func (e *Engine) removeRecord(ctx context.Context, s journal.Session) error {
	listed, version, err := get[journal.Session](ctx, e, sessionKey(s.Tenant, s.ID))
	if err != nil || listed.Incarnation != s.Incarnation {
		return err
	}
	return e.remove(ctx, sessionKey(s.Tenant, s.ID), version)
}

// erase is the last effect of a deleted branch. Each child's own worker takes
// the delete further down.
func (e *Engine) erase(ctx context.Context, s *journal.State) error {
	err := e.eachChild(ctx, s.Name, func(child journal.Session) (bool, error) {
		_, err := e.append(ctx, input{to: child.Journal(journal.Main), session: &child, apply: always(kernel.Delete)})
		if err != nil && !errors.Is(err, errGone) {
			return false, err
		}
		return true, e.release(ctx, child)
	})
	if err != nil {
		return err
	}
	if s.Name.Branch != journal.Main {
		// It has just listed its approvals as cancelled, perhaps after main was erased.
		if err := e.unlistApprovals(ctx, trunk(s.Name)); err != nil {
			return err
		}
		if _, err := e.put(ctx, write{key: closedKey(s.Name), value: s.Name}, store.Any); err != nil {
			return err
		}
		return e.remove(ctx, branchKey(s.Name), store.Any)
	}
	if _, err := e.closeBranches(ctx, s.Session); err != nil {
		return err
	}
	if err := e.unlist(ctx, s.Session); err != nil {
		return err
	}
	return e.schedule(ctx, purgeKey(s.Name), time.Now().Add(purgeAfter), chore{Purge: &sessionRef{s.Name, s.Session.ID}})
}

// closeBranches deletes a session's other branches, and returns how many have
// yet to be erased.
func (e *Engine) closeBranches(ctx context.Context, s journal.Session) (open int, err error) {
	err = each(ctx, e, under(branchKey(s.Journal(""))), func(_ string, row branchRow) (bool, error) {
		state, err := e.journals.Load(ctx, s.Journal(row.Name))
		if err != nil {
			return false, err
		}
		if state.Deleted && len(state.Effects) == 0 { // a slow fork has listed it again
			return true, e.remove(ctx, branchKey(state.Name), store.Any)
		}
		open++
		err = e.begin(ctx, s, row)
		if err == nil {
			_, err = e.append(ctx, input{to: s.Journal(row.Name), apply: always(kernel.Delete)})
		}
		if err != nil && !errors.Is(err, errGone) {
			return false, err
		}
		return true, e.wake(ctx, wake{Journal: s.Journal(row.Name)})
	})
	return open, err
}

// sessionRef names one incarnation of a session, by its main branch.
type sessionRef struct {
	Journal journal.Name `json:"journal"`
	Session string       `json:"session"`
}

// purge removes what a deleted session stored, and any record of it that a worker
// wrote again after outliving its lease. Forks read their sources, so no branch
// goes until every one has been erased.
func (e *Engine) purge(ctx context.Context, p sessionRef) error {
	s := journal.Session{Tenant: p.Journal.Tenant, ID: p.Session, Incarnation: p.Journal.Incarnation}
	if open, err := e.closeBranches(ctx, s); err != nil || open > 0 {
		return cmp.Or(err, fmt.Errorf("%d branches have yet to be erased", open))
	}
	closed := closedKey(s.Journal(""))
	err := each(ctx, e, under(closed), func(_ string, n journal.Name) (bool, error) {
		return true, e.store.Purge(ctx, n.String())
	})
	if err == nil {
		err = e.unlist(ctx, s)
	}
	if err != nil {
		return err
	}
	return e.store.Purge(ctx, p.Journal.String())
}
