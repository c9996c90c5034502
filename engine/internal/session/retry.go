package session

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/deliver"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/internal/view"
	"github.com/tarry-run/tarry/internal/store"
)

// Retry takes up a failed turn in a new one, with the agent's current generation
// and fresh limits. The model goes on from the conversation as it stands, so no
// call is replayed; an input that never reached the conversation is sent again.
// Asking twice gives the same new turn.
func (sm *Manager) Retry(ctx context.Context, c api.Caller, ref api.Ref, id string) (api.Turn, error) {
	b, err := sm.branch(ctx, c, ref)
	if err = cmp.Or(err, check.ID("turn_id", id)); err != nil {
		return api.Turn{}, err
	}
	if !b.session.IsRoot() {
		return api.Turn{}, errChild(b.session, "retry")
	}
	f, err := sm.failure(ctx, b, id, id)
	if err == nil && f.queued.Resumes {
		f, err = sm.failure(ctx, b, id, f.queued.Of)
	}
	if err != nil {
		return api.Turn{}, err
	}
	q := kernel.Retry(kernel.FailedTurn{Queued: *f.queued, Code: f.outcome.Code, Heard: f.heard})
	q.Turn = "retry_" + ident.Derive(id)
	r, err := sm.Courier.Deliver(ctx, deliver.Input{To: b.name, ID: records.TurnInput(q.Turn), Apply: func(d *journal.Draft) error {
		switch {
		case d.Merged != nil:
			return errMerged(d.Name)
		case kernel.CurrentTurn(d.State) != "":
			return check.Refuse(api.Conflict, api.CodeSessionBusy, "session %q is busy with turn %q", ref.Session, kernel.CurrentTurn(d.State))
		case f.heard && (d.Last == nil || d.Last.Turn != cmp.Or(f.outcome.Joined, id)):
			return check.Refuse(api.Conflict, api.CodeTurnOvertaken, "the conversation has gone on since turn %q; retry the latest turn, or send a new one", id)
		}
		kernel.Queue(d, q, kernel.Enqueue)
		return nil
	}})
	if errors.Is(err, deliver.ErrDeleted) {
		return api.Turn{}, check.NoSession(ref.Session)
	}
	if err != nil {
		return api.Turn{}, err
	}
	return sm.turnAt(ctx, r.State, q.Turn)
}

// failure is what a journal says of a failed turn.
type failure struct {
	queued  *journal.TurnQueued
	outcome journal.Outcome
	// heard means that the input is in the conversation.
	heard bool
}

// failure follows the input that the turn named bearer brought, to the end of turn id.
func (sm *Manager) failure(ctx context.Context, b branch, id, bearer string) (f failure, err error) {
	from, version, err := records.Get[uint64](ctx, sm.DB, records.ClaimKey(b.name, records.TurnInput(bearer)))
	if err != nil || version == store.Absent {
		return f, cmp.Or(err, errNoTurn(b.session.ID, id))
	}
	var items []string // the input's ids in the window
	answered := false
	among := func(ids []string) func(string) bool {
		return func(item string) bool { return slices.Contains(ids, item) }
	}
	for r, err := range sm.Journals.Scan(ctx, b.name, from) {
		if err != nil {
			return f, err
		}
		switch event := r.Event.(type) {
		case *journal.TurnQueued:
			if event.Turn == bearer {
				f.queued = event
			}
		case *journal.TurnStarted, *journal.Steered:
			if view.Admitted(event).Turn == bearer {
				items = []string{view.FormatSeq(r.Seq)}
			}
		case *journal.StepReplied:
			answered = len(items) != 0
		case *journal.RolledBack:
			// An input that lost a part is sent again whole, unless the model has acted on it.
			items = slices.DeleteFunc(items, func(id string) bool {
				return among(event.Drop)(id) || event.Replace[id] != nil && !event.ForTurn && !answered
			})
		case *journal.InputsRevised:
			if slices.ContainsFunc(items, among(event.Drop)) {
				var revised []string
				for _, rewritten := range event.Inputs {
					revised = append(revised, rewritten.ID)
				}
				// Unless the input kept its id, any of them may be it. Otherwise the rest are steers.
				if !slices.ContainsFunc(items, among(revised)) {
					items = revised
				}
			}
		case *journal.TurnEnded:
			if event.Turn == id && f.queued != nil {
				f.outcome, f.heard = event.Outcome, len(items) > 0
			}
		}
		if f.outcome.Turn != "" {
			break
		}
	}
	switch {
	case f.queued == nil:
		return f, errNoTurn(b.session.ID, id)
	case f.outcome.Status != journal.Failed:
		return f, check.Refuse(api.Conflict, api.CodeTurnNotFailed, "turn %q has not failed, so there is nothing to retry", id)
	}
	return f, nil
}
