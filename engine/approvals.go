package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/store"
)

// approvalRow lists a question. It is a projection: only the journal that asked
// says whether the question is open.
type approvalRow struct {
	Root     journal.Session   `json:"root"`
	Question *journal.Question `json:"question"`
}

// project brings a question's records up to date. It may be repeated, and late:
// an open question never overwrites a closed one.
//
// The pending record lists the question as open, and is the timer for its expiry.
func (e *Engine) project(ctx context.Context, row approvalRow) error {
	q, tenant := row.Question, row.Root.Tenant
	w := write{key: approvalKey(tenant, q.ID), value: row, owner: row.Root.Journal(journal.Main)}
	if q.Answer != nil {
		if _, err := e.put(ctx, w, store.Any); err != nil {
			return err
		}
		return e.remove(ctx, pendingKey(tenant, q.ID), store.Any)
	}
	won, err := e.put(ctx, w, store.Absent)
	if err == nil && !won {
		row, _, err = get[approvalRow](ctx, e, w.key)
	}
	if err != nil || row.Question == nil || row.Question.Answer != nil {
		return err
	}
	return e.schedule(ctx, pendingKey(tenant, q.ID), q.ExpiresAt, chore{Wake: &q.Journal})
}

// Approval returns an approval.
func (e *Engine) Approval(ctx context.Context, c Caller, id string) (Approval, error) {
	row, err := e.approval(ctx, c, id)
	if err != nil {
		return Approval{}, err
	}
	return row.view(), nil
}

func (e *Engine) approval(ctx context.Context, c Caller, id string) (approvalRow, error) {
	if err := cmp.Or(CheckID("tenant", c.Tenant), CheckID("approval_id", id)); err != nil {
		return approvalRow{}, err
	}
	row, version, err := get[approvalRow](ctx, e, approvalKey(c.Tenant, id))
	if err == nil && (version == store.Absent || !c.sees(row.Root)) {
		err = errNoApproval(id)
	}
	return row, err
}

// Approvals lists approvals. Those of one root session come together, oldest first.
func (e *Engine) Approvals(ctx context.Context, c Caller, f ApprovalFilter, p Page) (List[Approval], error) {
	page, err := newPager[Approval](p)
	if err = cmp.Or(err, CheckID("tenant", c.Tenant)); err != nil {
		return List[Approval]{}, err
	}
	status := journal.Verdict(f.Status)
	if !slices.Contains([]journal.Verdict{"", journal.Pending, journal.Approved, journal.Denied, journal.Expired, journal.Withdrawn}, status) {
		return List[Approval]{}, invalid("status", "%.40q is not pending, approved, denied, expired or cancelled", status)
	}
	var root journal.Session
	var prefix string
	if f.Session != "" {
		if root, err = e.session(ctx, c, f.Session); isKind(err, NotFound) {
			return page.List, nil
		} else if err != nil {
			return List[Approval]{}, err
		}
		prefix = kernel.ApprovalPrefix(root.Incarnation)
	}
	visit := func(id string, row approvalRow) (bool, error) {
		wanted := row.Question != nil && c.sees(row.Root) &&
			(status == "" || status == row.Question.Status()) && (prefix == "" || row.Root.Incarnation == root.Incarnation)
		return !wanted || page.add(row.view(), id), nil
	}
	if status != journal.Pending {
		err = each(ctx, e, page.records(approvalKey(c.Tenant, "").Space, prefix, p.After), visit)
		return page.List, err
	}
	err = each(ctx, e, page.records(pendingKey(c.Tenant, "").Space, prefix, p.After), func(id string, _ dueChore) (bool, error) {
		row, _, err := get[approvalRow](ctx, e, approvalKey(c.Tenant, id))
		if err != nil {
			return false, err
		}
		return visit(id, row)
	})
	return page.List, err
}

func (row approvalRow) view() Approval {
	q := row.Question
	view := Approval{
		ID: q.ID, Status: string(q.Status()), RootSessionID: row.Root.ID, SessionID: q.Session, Path: q.Path,
		CallID: q.Call, Tool: q.Tool, Input: json.RawMessage(q.Input), PermissionType: q.Type, Resource: q.Resource,
		Warning: q.Warning, CreatedAt: q.CreatedAt, ExpiresAt: q.ExpiresAt,
	}
	if a := q.Answer; a != nil {
		view.DecidedAt, view.DecidedBy, view.DecidedByKey = a.Time, a.By, a.Key
		view.Reason, view.EditedInput = a.Reason, json.RawMessage(a.Input)
	}
	return view
}

func approvalEvent(q *journal.Question) string {
	if q.Answer == nil {
		return "approval.requested"
	}
	return "approval.resolved"
}

func errNoApproval(id string) error {
	return refuse(NotFound, "approval_not_found", "there is no approval %q", id)
}
