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
func (e *Engine) Send(ctx context.Context, c Caller, ref Ref, req TurnRequest) (Turn, error) {
	q, err := req.queued()
	if err = cmp.Or(err, req.check(c)); err != nil {
		return Turn{}, err
	}
	if ref.branch() != journal.Main { // a new session could not have it
		if _, err := e.session(ctx, c, ref.Session); err != nil {
			return Turn{}, err
		}
	}
	for {
		s, err := e.open(ctx, c, ref.Session, req.SessionFields)
		if err != nil {
			return Turn{}, err
		}
		b, err := e.branchOf(ctx, s, ref.branch())
		if err != nil {
			return Turn{}, err
		}
		turn, err := e.send(ctx, b, q, req.WhenBusy)
		if !errors.Is(err, errGone) {
			return turn, err
		}
		// A delete got there first. Finish it, and the id is free again.
		if err := e.release(ctx, s); err != nil {
			return Turn{}, err
		}
	}
}

// queued checks a request, and returns it as it will wait in the inbox.
func (req TurnRequest) queued() (q journal.TurnQueued, err error) {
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

func (e *Engine) send(ctx context.Context, b branch, q journal.TurnQueued, whenBusy string) (Turn, error) {
	r, err := e.deliver(ctx, input{to: b.name, session: &b.session, id: turnInput(q.Turn), apply: func(d *journal.Draft) error {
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
		if event.Parts, err = e.fetchUploads(ctx, b.session.Tenant, q.Parts); err == nil {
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
	return e.find(ctx, r.State, q.Turn)
}

// Cancel stops a turn: with no id, the one that is running or else the next.
// A turn that has ended stays as it was.
func (e *Engine) Cancel(ctx context.Context, c Caller, ref Ref, id string) (Turn, error) {
	b, err := e.branch(ctx, c, ref)
	if err == nil && id != "" {
		err = CheckID("turn_id", id)
	}
	if err != nil {
		return Turn{}, err
	}
	idle := refuse(Conflict, "no_turn_running", "session %q has no turn to cancel", ref.Session)
	r, err := e.deliver(ctx, input{to: b.name, apply: func(d *journal.Draft) error {
		// The turn is named once, so a lost slot cannot move the cancel to the next.
		if id = cmp.Or(id, kernel.CurrentTurn(d.State)); id == "" {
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
	return e.find(ctx, r.State, id)
}
