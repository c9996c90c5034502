package session

import (
	"cmp"
	"context"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/internal/view"
)

// Children lists the sessions that a branch has spawned.
func (sm *Manager) Children(ctx context.Context, c api.Caller, ref api.Ref, p api.Page) (api.List[api.Session], error) {
	page, pageErr := view.NewPager[api.Session](p)
	b, err := sm.branch(ctx, c, ref)
	if err = cmp.Or(pageErr, err); err != nil {
		return api.List[api.Session]{}, err
	}
	err = records.Each(ctx, sm.DB, page.Range(b.name.String(), records.ChildKey(b.name, "").ID, records.ChildKey(b.name, p.After).ID), func(_ string, s journal.Session) (bool, error) {
		return page.Add(view.Session(s), s.ID), nil
	})
	return page.List, err
}

func errChild(s journal.Session, advice string) error {
	return check.Refuse(api.Conflict, api.CodeChildSession, "session %q is a sub-agent's; %s its root, %q", s.ID, advice, s.Root(journal.Main).Session)
}
