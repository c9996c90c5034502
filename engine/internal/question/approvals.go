package question

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/internal/view"
	"github.com/tarry-run/tarry/internal/store"
)

// Approval returns an approval.
func (qm *Manager) Approval(ctx context.Context, c api.Caller, id string) (api.Approval, error) {
	row, err := qm.approval(ctx, c, id)
	if err != nil {
		return api.Approval{}, err
	}
	return view.Approval(row), nil
}

func (qm *Manager) approval(ctx context.Context, c api.Caller, id string) (records.Question, error) {
	if err := cmp.Or(check.ID("tenant", c.Tenant), check.ID("approval_id", id)); err != nil {
		return records.Question{}, err
	}
	row, version, err := records.Get[records.Question](ctx, qm.DB, records.ApprovalKey(c.Tenant, id))
	if err == nil && (version == store.Absent || !check.Visible(c, row.Root)) {
		err = errNoApproval(id)
	}
	return row, err
}

// Approvals lists approvals. Those of one root session come together, oldest first.
func (qm *Manager) Approvals(ctx context.Context, c api.Caller, f api.ApprovalFilter, p api.Page) (api.List[api.Approval], error) {
	page, err := view.NewPager[api.Approval](p)
	if err = cmp.Or(err, check.ID("tenant", c.Tenant)); err != nil {
		return api.List[api.Approval]{}, err
	}
	status := journal.QuestionStatus(f.Status)
	if !slices.Contains([]journal.QuestionStatus{"", journal.Pending, journal.Approved, journal.Denied, journal.Expired, journal.Withdrawn}, status) {
		return api.List[api.Approval]{}, check.Invalid("status", "%.40q is not pending, approved, denied, expired or cancelled", status)
	}
	var of journal.Session
	var prefix string
	if f.Session != "" {
		if of, err = qm.Sessions.Find(ctx, c, f.Session); check.IsKind(err, api.NotFound) {
			return page.List, nil
		} else if err != nil {
			return api.List[api.Approval]{}, err
		}
		prefix = kernel.ApprovalPrefix(of.Root(journal.Main).Journal.Incarnation)
	}
	visit := func(id string, row records.Question) (bool, error) {
		wanted := row.Question != nil && check.Visible(c, row.Root) &&
			(status == "" || status == row.Question.Status()) && (prefix == "" || row.Root.Incarnation == of.Incarnation || row.Question.Session == of.ID)
		if !wanted {
			return true, nil
		}
		return page.Add(view.Approval(row), id), nil
	}
	if status != journal.Pending {
		err = records.Each(ctx, qm.DB, page.Range(records.ApprovalKey(c.Tenant, "").Space, prefix, p.After), visit)
		return page.List, err
	}
	err = records.Each(ctx, qm.DB, page.Range(records.PendingKey(c.Tenant, "").Space, prefix, p.After), func(id string, _ records.DueTimer) (bool, error) {
		row, _, err := records.Get[records.Question](ctx, qm.DB, records.ApprovalKey(c.Tenant, id))
		if err != nil {
			return false, err
		}
		return visit(id, row)
	})
	return page.List, err
}

func errNoApproval(id string) error {
	return check.Refuse(api.NotFound, api.CodeApprovalNotFound, "there is no approval %q", id)
}
