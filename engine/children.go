package engine

import (
	"cmp"
	"context"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/deliver"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/internal/view"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/store"
)

// assign gives a child its turn. A new child is listed first, so that a delete
// finds everything that runs.
func (ex *executor) assign(ctx context.Context, parent *journal.State, a *journal.ChildAssigned) error {
	if a.NewSession != nil {
		for _, key := range []store.Key{records.ChildKey(parent.Name, a.Child.ID), records.SessionKey(parent.Name.Tenant, a.Child.ID)} {
			if _, err := ex.db.Put(ctx, records.Write{Key: key, Value: a.NewSession}, store.Any); err != nil {
				return err
			}
		}
	}
	if parent.Deleted { // the child may have been purged, with the claim that would stop a repeat
		return nil
	}
	return ex.courier.Post(ctx, deliver.Input{To: a.Child.Journal, Session: a.NewSession, Id: records.TurnInput(a.Call), Apply: deliver.Always(func(d *journal.Draft) {
		kernel.Queue(d, journal.TurnQueued{Turn: a.Call, Parts: model.TextParts(a.Task), Mandate: &a.Mandate}, kernel.Steer)
	})})
}

// forward tells a root that a descendant's question has been opened or closed.
func (qm *questionManager) forward(ctx context.Context, root journal.Name, q *journal.Question) error {
	if q.Answer != nil {
		return qm.courier.Post(ctx, deliver.Input{To: root, Apply: deliver.Always(func(d *journal.Draft) { kernel.Settle(d, q) })})
	}
	// A late repeat must not list it again once it is closed, hence the id.
	return qm.courier.Post(ctx, deliver.Input{To: root, Id: "question/" + q.ID, Apply: func(d *journal.Draft) error {
		limit := 0
		if d.Turn != nil {
			a, err := qm.catalog.Load(ctx, d.Session.Agent, d.Turn.Generation)
			if err != nil {
				return err
			}
			limit = a.Limits.PendingApprovals
		}
		kernel.Register(d, q, limit)
		return nil
	}})
}

// Children lists the sessions that a branch has spawned.
func (sm *sessionManager) Children(ctx context.Context, c api.Caller, ref api.Ref, p api.Page) (api.List[api.Session], error) {
	page, pageErr := view.NewPager[api.Session](p)
	b, err := sm.branch(ctx, c, ref)
	if err = cmp.Or(pageErr, err); err != nil {
		return api.List[api.Session]{}, err
	}
	err = records.Each(ctx, sm.db, page.Range(b.name.String(), records.ChildKey(b.name, "").ID, records.ChildKey(b.name, p.After).ID), func(_ string, s journal.Session) (bool, error) {
		return page.Add(view.Session(s), s.ID), nil
	})
	return page.List, err
}

func errChild(s journal.Session, advice string) error {
	return check.Refuse(api.Conflict, "child_session", "session %q is a sub-agent's; %s its root, %q", s.ID, advice, s.Root(journal.Main).Session)
}
