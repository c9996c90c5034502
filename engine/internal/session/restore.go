package session

import (
	"context"
	"errors"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/deliver"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
)

// Restore puts back in an idle branch's window the messages that left it with neither
// a summary nor a proven cause. Repeating it does no harm.
func (sm *Manager) Restore(ctx context.Context, c api.Caller, ref api.Ref) (api.Restoration, error) {
	b, err := sm.branch(ctx, c, ref)
	if err != nil {
		return api.Restoration{}, err
	}
	var lost *journal.Restored
	_, err = sm.Courier.Append(ctx, deliver.Input{To: b.name, Session: &b.session, Apply: func(d *journal.Draft) (err error) {
		switch {
		case d.Merged != nil:
			return errMerged(b.name)
		case kernel.CurrentTurn(d.State) != "":
			return errBusy(b.name)
		}
		if lost, err = sm.Journals.Lost(ctx, d.State); lost != nil {
			d.Emit(lost)
		}
		return err
	}})
	switch {
	case errors.Is(err, deliver.ErrDeleted):
		return api.Restoration{}, check.NoSession(ref.Session)
	case errors.Is(err, journal.ErrTooMuchLost):
		return api.Restoration{}, check.Refuse(api.TooLarge, api.CodeTooLarge, "%v; fork the branch at an earlier event, and restore the fork", err)
	case err != nil:
		return api.Restoration{}, err
	}
	done := api.Restoration{SessionID: b.session.ID, Branch: b.name.Branch}
	if lost != nil {
		done.Messages = lost.Count
	}
	return done, nil
}
