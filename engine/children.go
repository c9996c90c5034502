package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/store"
)

// post delivers a message between the branches of a tree. One for a branch that
// has been deleted does nothing.
func (cr *courier) post(ctx context.Context, in input) error {
	if _, err := cr.deliver(ctx, in); !errors.Is(err, errGone) {
		return err
	}
	return nil
}

// always makes an input's apply of a change that cannot be refused.
func always(change func(*journal.Draft)) func(*journal.Draft) error {
	return func(d *journal.Draft) error {
		change(d)
		return nil
	}
}

// assign gives a child its turn. A new child is listed first, so that a delete
// finds everything that runs.
func (ex *executor) assign(ctx context.Context, parent *journal.State, a *journal.ChildAssigned) error {
	if a.NewSession != nil {
		for _, key := range []store.Key{childKey(parent.Name, a.Child.ID), sessionKey(parent.Name.Tenant, a.Child.ID)} {
			if _, err := ex.db.put(ctx, write{key: key, value: a.NewSession}, store.Any); err != nil {
				return err
			}
		}
	}
	if parent.Deleted { // the child may have been purged, with the claim that would stop a repeat
		return nil
	}
	return ex.courier.post(ctx, input{to: a.Child.Journal, session: a.NewSession, id: turnInput(a.Call), apply: always(func(d *journal.Draft) {
		kernel.Queue(d, journal.TurnQueued{Turn: a.Call, Parts: model.TextParts(a.Task), Mandate: &a.Mandate}, kernel.Steer)
	})})
}

// forward tells a root that a descendant's question has been opened or closed.
func (qm *questionManager) forward(ctx context.Context, root journal.Name, q *journal.Question) error {
	if q.Answer != nil {
		return qm.courier.post(ctx, input{to: root, apply: always(func(d *journal.Draft) { kernel.Settle(d, q) })})
	}
	// A late repeat must not list it again once it is closed, hence the id.
	return qm.courier.post(ctx, input{to: root, id: "question/" + q.ID, apply: func(d *journal.Draft) error {
		limit := 0
		if d.Turn != nil {
			a, err := qm.catalog.generation(ctx, d.Session.Agent, d.Turn.Generation)
			if err != nil {
				return err
			}
			limit = a.Limits.PendingApprovals
		}
		kernel.Register(d, q, limit)
		return nil
	}})
}

// rules loads the generations that a turn runs under.
func (cat *agentCatalog) rules(ctx context.Context, s *journal.State) (kernel.Rules, error) {
	r, err := cat.lineage(ctx, journal.GenerationRef{Agent: s.Session.Agent, ID: s.Turn.Generation}, s.Turn.Mandate)
	if err == nil {
		r.Agent = cat.withPinned(r.Agent, s.Pinned)
	}
	return r, err
}

func (cat *agentCatalog) lineage(ctx context.Context, own journal.GenerationRef, m *journal.Mandate) (r kernel.Rules, err error) {
	if r.Agent, err = cat.generation(ctx, own.Agent, own.ID); err != nil || m == nil {
		return r, err
	}
	for _, g := range m.Policies {
		a, err := cat.generation(ctx, g.Agent, g.ID)
		if err != nil {
			return r, err
		}
		r.Ancestors = append(r.Ancestors, a)
	}
	return r, nil
}

// Children lists the sessions that a branch has spawned.
func (sm *sessionManager) Children(ctx context.Context, c Caller, ref Ref, p Page) (List[Session], error) {
	page, pageErr := newPager[Session](p)
	b, err := sm.branch(ctx, c, ref)
	if err = cmp.Or(pageErr, err); err != nil {
		return List[Session]{}, err
	}
	err = each(ctx, sm.db, page.records(b.name.String(), childKey(b.name, "").ID, childKey(b.name, p.After).ID), func(_ string, s journal.Session) (bool, error) {
		return page.add(sessionView(s), s.ID), nil
	})
	return page.List, err
}

func errChild(s journal.Session, advice string) error {
	return refuse(Conflict, "child_session", "session %q is a sub-agent's; %s its root, %q", s.ID, advice, s.Root(journal.Main).Session)
}
