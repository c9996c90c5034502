package engine

import (
	"cmp"
	"context"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/view"
)

// Events lists what happened on a branch. After may be any event's Seq. The
// journal's own bookkeeping is left out, so the numbers have gaps.
func (sm *sessionManager) Events(ctx context.Context, c api.Caller, ref api.Ref, p api.Page) (api.List[api.Event], error) {
	page, pageErr := view.NewPager[api.Event](p)
	after, cursorErr := view.SeqAfter(p)
	b, err := sm.branch(ctx, c, ref)
	if err = cmp.Or(pageErr, cursorErr, err); err != nil {
		return api.List[api.Event]{}, err
	}
	reader := view.NewReader(sm.journals, b.session, b.name)
	for r, err := range sm.journals.Scan(ctx, b.name, after) {
		if err != nil {
			return api.List[api.Event]{}, err
		}
		event, err := reader.Event(ctx, r)
		if err != nil {
			return api.List[api.Event]{}, err
		}
		if event.Type != "" && !page.Add(event, view.FormatSeq(r.Seq)) {
			break
		}
	}
	return page.List, nil
}
