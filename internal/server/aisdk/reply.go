package aisdk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine"
)

// pollWait is how long a reply waits on a turn before it looks for new events.
const pollWait = time.Second

// Reply is the assistant's message for one turn. It is always worked out from the
// turn's first event, and sends what the client does not have yet, so no stream
// depends on the one before it.
type Reply struct {
	chat Chat
	turn string
	out  *writer

	cursor  string
	seq     uint64
	started bool
	end     *engine.Turn
	calls   map[string]engine.ToolCall
	denied  map[string]bool
	// questions are those that are open, but for the answered: a root learns a
	// little later that its descendant has had an answer.
	questions []question
	answered  map[string]bool
	// elsewhere maps the calls that descendants asked about to their sessions,
	// which alone have the results.
	elsewhere map[string]string
}

// question asks for an approval of a call, or else for its result.
type question struct {
	call     engine.ToolCall
	approval *engine.Approval
}

func (q question) id() string {
	if q.approval != nil {
		return q.approval.ID
	}
	return q.call.ID
}

func (c Chat) reply(turn string, have message) *Reply {
	return &Reply{
		chat: c, turn: turn, out: newWriter(have),
		calls: map[string]engine.ToolCall{}, denied: map[string]bool{}, answered: map[string]bool{}, elsewhere: map[string]string{},
	}
}

// Stream sends the reply's chunks until its turn ends or needs a person, or ctx
// ends. The last chunk says which. An error is a failure of the deployment, whose
// cause the client has not been shown.
func (r *Reply) Stream(ctx context.Context, send func(Chunk)) error {
	r.out.send = send
	send(Chunk{"type": "start", "messageId": replyPrefix + r.turn})
	turn, err := r.follow(ctx)
	if err == nil {
		err = r.fetchResults(ctx)
	}
	refusal, refused := errors.AsType[*engine.Error](err)
	switch {
	case err == nil:
		r.out.ask(r.questions)
		r.out.finish(turn)
	case refused:
		r.out.fail(refusal.Code, refusal.Message)
	case ctx.Err() != nil:
		r.out.fail("stream_ended", "the turn goes on, but this stream has run out of time: resume it")
	default:
		r.out.fail("unavailable", "the turn goes on, but this stream has failed: resume it")
		return err
	}
	return nil
}

// follow returns the turn once it has ended, or waits on every open question.
func (r *Reply) follow(ctx context.Context) (turn engine.Turn, err error) {
	c := r.chat
	if err = r.awaitStart(ctx); err == nil {
		r.cursor, err = c.Engine.TurnCursor(ctx, c.Caller, c.ref(), r.turn)
	}
	for err == nil && r.end == nil {
		if len(r.questions) == 0 {
			err = r.listen(ctx)
			continue
		}
		// No event says that a turn has come to rest.
		if err = r.catchUp(ctx); err != nil || len(r.questions) == 0 {
			continue
		}
		if turn, err = c.Engine.Turn(ctx, c.Caller, c.ref(), r.turn, pollWait); err == nil {
			err = r.catchUp(ctx)
		}
		unlisted := slices.ContainsFunc(r.questions, func(q question) bool { return !awaits(turn, q.id()) })
		if err == nil && turn.Status == "waiting" && len(r.questions) > 0 && !unlisted {
			return turn, nil
		}
	}
	if err != nil {
		return turn, err
	}
	return *r.end, nil
}

// awaitStart waits for the turns before this one, unless they may take days.
func (r *Reply) awaitStart(ctx context.Context) error {
	c := r.chat
	for {
		turn, err := c.Engine.Turn(ctx, c.Caller, c.ref(), r.turn, 0)
		if err != nil || turn.Status != "queued" {
			return err
		}
		session, err := c.session(ctx)
		if err != nil || session.Turn == nil || session.Turn.ID == r.turn {
			return err
		}
		if turn, err = c.Engine.Turn(ctx, c.Caller, c.ref(), session.Turn.ID, pollWait); err != nil {
			return err
		}
		if i := slices.IndexFunc(turn.WaitingOn, func(w engine.Wait) bool { return w.Tool != "" }); i >= 0 && turn.Status == "waiting" {
			w := turn.WaitingOn[i]
			return &engine.Error{Kind: engine.Conflict, Code: "turn_queued", Message: fmt.Sprintf(
				"this message is kept, and will be answered after an earlier one, which waits for the %s of %s", w.Kind, w.Tool)}
		}
	}
}

// listen takes events as they happen, until a question is asked or the turn ends.
func (r *Reply) listen(ctx context.Context) error {
	c := r.chat
	events, err := c.Engine.Stream(ctx, c.Caller, c.ref(), r.cursor)
	if err != nil {
		return err
	}
	for event, err := range events {
		if err != nil {
			return err
		}
		r.cursor = event.Cursor
		if err := r.take(ctx, event.Event); err != nil || r.end != nil || len(r.questions) > 0 {
			return err
		}
	}
	return cmp.Or[error](ctx.Err(), &engine.Error{Kind: engine.NotFound, Code: "session_not_found", Message: "the session was deleted"})
}

// catchUp takes the events that have happened.
func (r *Reply) catchUp(ctx context.Context) error {
	c := r.chat
	for {
		page, err := c.Engine.Events(ctx, c.Caller, c.ref(), engine.Page{After: fmt.Sprint(r.seq)})
		if err != nil {
			return err
		}
		for _, event := range page.Data {
			r.cursor = fmt.Sprint(event.Seq)
			if err := r.take(ctx, event); err != nil || r.end != nil {
				return err
			}
		}
		if page.Next == nil {
			return nil
		}
	}
}

// fetchResults shows what has come of the calls that descendants asked about.
func (r *Reply) fetchResults(ctx context.Context) error {
	c := r.chat
	for _, session := range slices.Compact(slices.Sorted(maps.Values(r.elsewhere))) {
		for after := new(""); after != nil; {
			page, err := c.Engine.Messages(ctx, c.Caller, engine.Ref{Session: session}, engine.Page{After: *after})
			if err != nil {
				return err
			}
			for _, m := range page.Data {
				if r.elsewhere[m.CallID] == session {
					r.complete(m)
				}
			}
			after = page.Next
		}
	}
	return nil
}
