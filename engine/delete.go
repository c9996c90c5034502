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
func (sm *sessionManager) DeleteSession(ctx context.Context, c Caller, id string) error {
	s, err := sm.session(ctx, c, id)
	if err = cmp.Or(err, sm.courier.canWake()); err != nil {
		return err
	}
	if !s.IsRoot() {
		return errChild(s, "delete")
	}
	return sm.delete(ctx, s, always(kernel.Delete))
}

// delete closes a root session's main branch with apply, and then the rest.
func (sm *sessionManager) delete(ctx context.Context, s journal.Session, apply func(*journal.Draft) error) error {
	_, err := sm.courier.append(ctx, input{to: s.Journal(journal.Main), session: &s, apply: apply})
	if err != nil && !errors.Is(err, errGone) {
		return err
	}
	if _, err := sm.closeBranches(ctx, s); err != nil { // or they would run on for a moment
		return err
	}
	if err := sm.unlistDescendants(ctx, s); err != nil {
		return err
	}
	return sm.release(ctx, s)
}

// maxUnlisted is how many descendants a delete hides before it answers.
const maxUnlisted = 128

// unlistDescendants hides a deleted root's descendants from readers, who would
// otherwise find each until its parent is erased.
func (sm *sessionManager) unlistDescendants(ctx context.Context, root journal.Session) error {
	parents, rows := []journal.Name{root.Journal(journal.Main)}, branchKey(root.Journal(""))
	err := each(ctx, sm.db, under(rows), func(_ string, row branchRow) (bool, error) {
		parents = append(parents, root.Journal(row.Name))
		return true, nil
	})
	for left := maxUnlisted; err == nil && left > 0 && len(parents) > 0; parents = parents[1:] {
		err = sm.db.eachChild(ctx, parents[0], func(child journal.Session) (bool, error) {
			parents, left = append(parents, child.Journal(journal.Main)), left-1
			return left > 0, sm.removeRecord(ctx, child)
		})
	}
	return err
}

func (db *recordDB) eachChild(ctx context.Context, parent journal.Name, visit func(journal.Session) (bool, error)) error {
	r := store.Range{Space: parent.String(), Prefix: childKey(parent, "").ID}
	return each(ctx, db, r, func(_ string, child journal.Session) (bool, error) { return visit(child) })
}

// finishDelete frees an id whose session was deleted by a caller that then died.
func (sm *sessionManager) finishDelete(ctx context.Context, c Caller, id string) error {
	s, version, err := sm.lookUp(ctx, c, id)
	if err != nil || version == store.Absent {
		return err
	}
	state, err := sm.journals.Load(ctx, s.Journal(journal.Main))
	if err != nil || !state.Deleted {
		return err
	}
	return sm.release(ctx, s)
}

// release frees the id of a session whose journal is closed. The wake comes
// first, as the record is the only other way to the journal.
func (sm *sessionManager) release(ctx context.Context, s journal.Session) error {
	if err := sm.courier.wake(ctx, wake{Journal: s.Journal(journal.Main)}); err != nil {
		return err
	}
	return sm.unlist(ctx, s)
}

// unlistApprovals removes the approvals under a root session.
func (sm *sessionManager) unlistApprovals(ctx context.Context, root journal.Name) error {
	r := store.Range{Space: approvalKey(root.Tenant, "").Space, Prefix: kernel.ApprovalPrefix(root.Incarnation)}
	return each(ctx, sm.db, r, func(id string, row questionRow) (bool, error) {
		if row.Root.Incarnation != root.Incarnation {
			return true, nil
		}
		if err := sm.db.remove(ctx, pendingKey(root.Tenant, id), store.Any); err != nil {
			return false, err
		}
		return true, sm.db.remove(ctx, approvalKey(root.Tenant, id), store.Any)
	})
}

// unlist removes the records through which a session is found.
func (sm *sessionManager) unlist(ctx context.Context, s journal.Session) error {
	if err := sm.unlistApprovals(ctx, s.Journal(journal.Main)); err != nil {
		return err
	}
	if err := sm.unlistSchedules(ctx, s); err != nil {
		return err
	}
	return sm.removeRecord(ctx, s)
}

// removeRecord frees a session's id, unless another incarnation has it.
func (sm *sessionManager) removeRecord(ctx context.Context, s journal.Session) error {
	listed, version, err := get[journal.Session](ctx, sm.db, sessionKey(s.Tenant, s.ID))
	if err != nil || listed.Incarnation != s.Incarnation {
		return err
	}
	return sm.db.remove(ctx, sessionKey(s.Tenant, s.ID), version)
}

// erase is the last effect of a deleted branch. Each child's own worker takes
// the delete further down.
func (sm *sessionManager) erase(ctx context.Context, s *journal.State) error {
	err := sm.db.eachChild(ctx, s.Name, func(child journal.Session) (bool, error) {
		_, err := sm.courier.append(ctx, input{to: child.Journal(journal.Main), session: &child, apply: always(kernel.Delete)})
		if err != nil && !errors.Is(err, errGone) {
			return false, err
		}
		return true, sm.release(ctx, child)
	})
	if err != nil {
		return err
	}
	if s.Name.Branch != journal.Main {
		// It has just listed its approvals as cancelled, perhaps after main was erased.
		if err := sm.unlistApprovals(ctx, trunk(s.Name)); err != nil {
			return err
		}
		if _, err := sm.db.put(ctx, write{key: closedKey(s.Name), value: s.Name}, store.Any); err != nil {
			return err
		}
		return sm.db.remove(ctx, branchKey(s.Name), store.Any)
	}
	if _, err := sm.closeBranches(ctx, s.Session); err != nil {
		return err
	}
	if err := sm.unlist(ctx, s.Session); err != nil {
		return err
	}
	return sm.db.schedule(ctx, purgeKey(s.Name), time.Now().Add(purgeAfter), chore{Purge: &sessionRef{Journal: s.Name, Session: s.Session.ID}})
}

// closeBranches deletes a session's other branches, and returns how many have
// yet to be erased.
func (sm *sessionManager) closeBranches(ctx context.Context, s journal.Session) (open int, err error) {
	err = each(ctx, sm.db, under(branchKey(s.Journal(""))), func(_ string, row branchRow) (bool, error) {
		state, err := sm.journals.Load(ctx, s.Journal(row.Name))
		if err != nil {
			return false, err
		}
		if state.Deleted && len(state.Effects) == 0 { // a slow fork has listed it again
			return true, sm.db.remove(ctx, branchKey(state.Name), store.Any)
		}
		open++
		err = sm.begin(ctx, s, row)
		if err == nil {
			_, err = sm.courier.append(ctx, input{to: s.Journal(row.Name), apply: always(kernel.Delete)})
		}
		if err != nil && !errors.Is(err, errGone) {
			return false, err
		}
		return true, sm.courier.wake(ctx, wake{Journal: s.Journal(row.Name)})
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
func (sm *sessionManager) purge(ctx context.Context, p sessionRef) error {
	s := journal.Session{Tenant: p.Journal.Tenant, ID: p.Session, Incarnation: p.Journal.Incarnation}
	if open, err := sm.closeBranches(ctx, s); err != nil || open > 0 {
		return cmp.Or(err, fmt.Errorf("%d branches have yet to be erased", open))
	}
	closed := closedKey(s.Journal(""))
	err := each(ctx, sm.db, under(closed), func(_ string, n journal.Name) (bool, error) {
		return true, sm.db.store.Purge(ctx, n.String())
	})
	if err == nil {
		err = sm.unlist(ctx, s)
	}
	if err != nil {
		return err
	}
	return sm.db.store.Purge(ctx, p.Journal.String())
}
