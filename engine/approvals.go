package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/internal/store"
)

// Approval returns an approval.
func (qm *questionManager) Approval(ctx context.Context, c Caller, id string) (Approval, error) {
	row, err := qm.approval(ctx, c, id)
	if err != nil {
		return Approval{}, err
	}
	return approvalView(row), nil
}

func (qm *questionManager) approval(ctx context.Context, c Caller, id string) (questionRow, error) {
	if err := cmp.Or(CheckID("tenant", c.Tenant), CheckID("approval_id", id)); err != nil {
		return questionRow{}, err
	}
	row, version, err := get[questionRow](ctx, qm.db, approvalKey(c.Tenant, id))
	if err == nil && (version == store.Absent || !visible(c, row.Root)) {
		err = errNoApproval(id)
	}
	return row, err
}

// Approvals lists approvals. Those of one root session come together, oldest first.
func (qm *questionManager) Approvals(ctx context.Context, c Caller, f ApprovalFilter, p Page) (List[Approval], error) {
	page, err := newPager[Approval](p)
	if err = cmp.Or(err, CheckID("tenant", c.Tenant)); err != nil {
		return List[Approval]{}, err
	}
	status := journal.QuestionStatus(f.Status)
	if !slices.Contains([]journal.QuestionStatus{"", journal.Pending, journal.Approved, journal.Denied, journal.Expired, journal.Withdrawn}, status) {
		return List[Approval]{}, invalid("status", "%.40q is not pending, approved, denied, expired or cancelled", status)
	}
	var of journal.Session
	var prefix string
	if f.Session != "" {
		if of, err = qm.sessions.session(ctx, c, f.Session); isKind(err, NotFound) {
			return page.List, nil
		} else if err != nil {
			return List[Approval]{}, err
		}
		prefix = kernel.ApprovalPrefix(of.Root(journal.Main).Journal.Incarnation)
	}
	visit := func(id string, row questionRow) (bool, error) {
		wanted := row.Question != nil && visible(c, row.Root) &&
			(status == "" || status == row.Question.Status()) && (prefix == "" || row.Root.Incarnation == of.Incarnation || row.Question.Session == of.ID)
		return !wanted || page.add(approvalView(row), id), nil
	}
	if status != journal.Pending {
		err = each(ctx, qm.db, page.records(approvalKey(c.Tenant, "").Space, prefix, p.After), visit)
		return page.List, err
	}
	err = each(ctx, qm.db, page.records(pendingKey(c.Tenant, "").Space, prefix, p.After), func(id string, _ dueChore) (bool, error) {
		row, _, err := get[questionRow](ctx, qm.db, approvalKey(c.Tenant, id))
		if err != nil {
			return false, err
		}
		return visit(id, row)
	})
	return page.List, err
}

// approvalView describes a question that asks for an approval.
func approvalView(row questionRow) Approval {
	q := row.Question
	view := Approval{
		ID: q.ID, Status: string(q.Status()), RootSessionID: row.Root.ID, RootBranch: row.Branch, SessionID: q.Session, Path: q.Path,
		CallID: q.Call, Tool: q.Tool, Input: json.RawMessage(q.Input), PermissionType: q.Type, Resource: q.Resource,
		Warning: q.Warning, CreatedAt: q.CreatedAt, ExpiresAt: q.ExpiresAt, CanRemember: q.Rememberable,
	}
	if a := q.Answer; a != nil {
		view.DecidedAt, view.DecidedBy, view.DecidedByKey = a.Time, a.By, a.Key
		view.Reason, view.EditedInput, view.Remembered = a.Reason, json.RawMessage(a.Input), a.Remember
	}
	return view
}

func errNoApproval(id string) error {
	return refuse(NotFound, "approval_not_found", "there is no approval %q", id)
}
