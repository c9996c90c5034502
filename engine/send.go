package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/internal/schema"
)

// Limits on the turns that wait in one branch's inbox.
const (
	maxInbox     = 1000
	maxInboxSize = 32 << 20
)

// Send queues a turn. Once it returns nil the turn cannot be lost, and sending
// the same id again returns the same turn.
func (sm *sessionManager) Send(ctx context.Context, c Caller, ref Ref, req TurnRequest) (Turn, error) {
	q, err := parseTurn(req)
	if err = cmp.Or(err, checkSessionFields(&req.SessionFields, c), sm.courier.canWake()); err != nil {
		return Turn{}, err
	}
	if branchName(ref) != journal.Main { // a new session could not have it
		if _, err := sm.session(ctx, c, ref.Session); err != nil {
			return Turn{}, err
		}
	}
	for {
		s, err := sm.open(ctx, c, ref.Session, req.SessionFields)
		if err != nil {
			return Turn{}, err
		}
		b, err := sm.branchOf(ctx, s, branchName(ref))
		if err != nil {
			return Turn{}, err
		}
		turn, err := sm.send(ctx, b, q, req.WhenBusy)
		if !errors.Is(err, errGone) {
			return turn, err
		}
		// A delete got there first. Finish it, and the id is free again.
		if err := sm.release(ctx, s); err != nil {
			return Turn{}, err
		}
	}
}

// parseTurn checks a request, and returns it as it will wait in the inbox.
func parseTurn(req TurnRequest) (q journal.TurnQueued, err error) {
	if q.Parts, err = parseInput(req.Input); err != nil {
		return q, err
	}
	if q.Context, err = parseContext(req.Context); err != nil {
		return q, err
	}
	if q.OutputSchema, err = parseSchema(req.OutputSchema); err != nil {
		return q, err
	}
	if !slices.Contains([]string{"", "queue", "steer", "interrupt", "reject"}, req.WhenBusy) {
		return q, invalid("when_busy", "%.40q is not queue, steer, interrupt or reject", req.WhenBusy)
	}
	q.Stream = req.Stream
	body, err := codec.Marshal(q)
	q.Turn, q.Digest = cmp.Or(req.ID, "turn_"+ident.Random()), ident.Derive(string(body), cmp.Or(req.WhenBusy, "queue"), schema.Canonical(string(req.Metadata)))
	return q, cmp.Or(err, CheckID("id", q.Turn))
}

func turnInput(id string) string { return "turn/" + id }

func (sm *sessionManager) send(ctx context.Context, b branch, q journal.TurnQueued, whenBusy string) (Turn, error) {
	r, err := sm.courier.deliver(ctx, input{to: b.name, session: &b.session, id: turnInput(q.Turn), apply: func(d *journal.Draft) error {
		size := 0
		for _, waiting := range d.Inbox {
			size += waiting.Size()
		}
		switch current := kernel.CurrentTurn(d.State); {
		case d.Merged != nil:
			return errMerged(d.Name)
		case whenBusy == "reject" && current != "":
			return refuse(Conflict, "session_busy", "session %q is busy with turn %q", b.session.ID, current)
		case len(d.Inbox) >= maxInbox || size > maxInboxSize:
			return refuse(Busy, "inbox_full", "session %q has %d turns waiting, and takes no more until some have run", b.session.ID, len(d.Inbox))
		}
		event := q
		var err error
		if event.Parts, err = sm.fetchUploads(ctx, b.session.Tenant, q.Parts); err == nil {
			kernel.Queue(d, event, kernel.WhenBusy(whenBusy))
		}
		return err
	}})
	if err != nil {
		return Turn{}, err
	}
	if r.first != nil && !slices.ContainsFunc(r.first.Events, func(event journal.Event) bool {
		first, ok := event.(*journal.TurnQueued)
		return ok && first.Digest == q.Digest
	}) {
		return Turn{}, refuse(Conflict, "turn_mismatch", "id: turn %q was sent before with another body; use a new id", q.Turn)
	}
	return sm.find(ctx, r.State, q.Turn)
}

// Cancel stops a turn: with no id, the one that is running or else the next.
// A turn that has ended stays as it was.
func (sm *sessionManager) Cancel(ctx context.Context, c Caller, ref Ref, id string) (Turn, error) {
	b, err := sm.branch(ctx, c, ref)
	if err == nil && id != "" {
		err = CheckID("turn_id", id)
	}
	if err != nil {
		return Turn{}, err
	}
	idle := refuse(Conflict, "no_turn_running", "session %q has no turn to cancel", ref.Session)
	r, err := sm.courier.deliver(ctx, input{to: b.name, apply: func(d *journal.Draft) error {
		// The turn is named once, so a lost slot cannot move the cancel to the next.
		id = cmp.Or(id, kernel.CurrentTurn(d.State))
		if id == "" {
			return idle
		}
		kernel.Cancel(d, id)
		return nil
	}})
	switch {
	case errors.Is(err, errGone) && id == "":
		return Turn{}, idle
	case errors.Is(err, errGone):
		return Turn{}, errNoTurn(ref.Session, id)
	case err != nil:
		return Turn{}, err
	}
	return sm.find(ctx, r.State, id)
}
