package session

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/internal/view"
	"github.com/tarry-run/tarry/internal/store"
)

// streamPoll is how often a stream looks for news, which bounds how late a reply's
// first words are. Looking less often would save little: a function that waits
// this long costs as much as a dozen reads.
const streamPoll = 250 * time.Millisecond

// Stream returns a branch's events after a cursor, or an event's Seq, and then
// those that follow, until ctx ends or the session is deleted. Replies to turns
// sent with Stream come in pieces first, as text.delta and reasoning.delta; if an
// attempt then fails, delta.reset says to drop them. An error ends the sequence.
func (sm *Manager) Stream(ctx context.Context, c api.Caller, ref api.Ref, cursor string) (iter.Seq2[api.Streamed, error], error) {
	return sm.stream(ctx, c, ref, cursor, "")
}

// StreamUntil is Stream, but it also ends once a turn has ended or cannot go on
// without someone outside. Its last event is then stream.ended, with the turn.
func (sm *Manager) StreamUntil(ctx context.Context, c api.Caller, ref api.Ref, cursor, turn string) (iter.Seq2[api.Streamed, error], error) {
	if err := check.ID("until", turn); err != nil {
		return nil, err
	}
	return sm.stream(ctx, c, ref, cursor, turn)
}

func (sm *Manager) stream(ctx context.Context, c api.Caller, ref api.Ref, cursor, until string) (iter.Seq2[api.Streamed, error], error) {
	at, cursorErr := parseCursor(cursor)
	b, err := sm.branch(ctx, c, ref)
	if err = cmp.Or(cursorErr, err); err != nil {
		return nil, err
	}
	head, err := sm.load(ctx, b)
	if err != nil {
		return nil, err
	}
	if at.seq > head.Seq {
		return nil, check.Invalid("after", "%d is past the last event, %d; the session may have been made again", at.seq, head.Seq)
	}
	s := &streamer{sessions: sm, name: b.name, reader: view.NewReader(sm.Journals, b.session, b.name), at: at, until: until}
	if until != "" {
		if _, err := sm.turnAt(ctx, head, until); err != nil {
			return nil, err
		}
		// A fork may use an inherited turn's id again.
		if head.Name.Branch != journal.Main {
			if s.claimed, _, err = records.Get[uint64](ctx, sm.DB, records.ClaimKey(b.name, records.TurnInput(until))); err != nil {
				return nil, err
			}
		}
	}
	if at.seq > 0 {
		event, err := journal.At[journal.Event](ctx, sm.Journals, b.name, cmp.Or(at.attempt, at.seq))
		if err != nil {
			return nil, err
		}
		s.open(cmp.Or(at.attempt, at.seq), event)
		if at.deltas >= maxDeltas {
			s.open(0, nil)
		} else if s.step != nil {
			s.at.deltas = at.deltas
		}
	}
	return func(yield func(api.Streamed, error) bool) {
		s.yield = yield
		if err := s.run(ctx, head); !errors.Is(err, errStreamOver) && ctx.Err() == nil {
			yield(api.Streamed{}, err)
		}
	}, nil
}

// TurnCursor returns a cursor from which a stream has all of a turn's events, and
// little that came before them.
func (sm *Manager) TurnCursor(ctx context.Context, c api.Caller, ref api.Ref, id string) (string, error) {
	b, err := sm.branch(ctx, c, ref)
	if err = cmp.Or(err, check.ID("turn_id", id)); err != nil {
		return "", err
	}
	from, _, err := records.Get[uint64](ctx, sm.DB, records.ClaimKey(b.name, records.TurnInput(id)))
	return view.FormatSeq(from), err
}

var errStreamOver = errors.New("the stream is over")

// streamer is one client's place in a stream.
type streamer struct {
	sessions *Manager
	name     journal.Name
	reader   *view.Reader
	yield    func(api.Streamed, error) bool
	at       position
	// step began the attempt that is streaming, if one is.
	step *journal.StepStarted
	// nextDelta is the earliest that the attempt will have another.
	nextDelta time.Time
	// until is the turn that ends the stream, if one does. It was queued after
	// the event numbered claimed.
	until   string
	claimed uint64
}

func (s *streamer) run(ctx context.Context, head *journal.State) (err error) {
	for err == nil {
		s.reader.Head = head
		if head.Seq > s.at.seq {
			err = s.events(ctx)
		}
		if err == nil {
			err = s.deltas(ctx, whenDue)
		}
		// A head that the scan has overtaken may show a wait that is over.
		if err == nil && s.until != "" && head.Seq == s.at.seq {
			err = s.endIfSettled(ctx, head)
		}
		if err != nil {
			return err
		}
		if head.Deleted {
			return errStreamOver
		}
		head, err = s.sessions.follow(ctx, head, streamPoll)
	}
	return err
}

// endIfSettled ends the stream if its turn has ended, waits for someone, or is
// queued behind one that does.
func (s *streamer) endIfSettled(ctx context.Context, head *journal.State) error {
	turn, err := s.sessions.turnAt(ctx, head, s.until)
	if err != nil {
		return err
	}
	first := turn
	if turn.Status == api.StatusQueued && head.Turn != nil {
		first, _ = view.LiveTurn(head, head.Turn.ID)
	}
	if !settled(first) {
		return nil
	}
	return s.end(turn)
}

func (s *streamer) end(turn api.Turn) error {
	return cmp.Or(s.send(api.Event{Seq: s.at.seq, Type: api.StreamEnded, Time: time.Now().UTC(), TurnID: turn.ID, Turn: &turn}), errStreamOver)
}

func (s *streamer) open(seq uint64, event journal.Event) {
	s.step, s.at.attempt, s.at.deltas, s.nextDelta = nil, 0, 0, time.Time{}
	if step, ok := event.(*journal.StepStarted); ok && step.Stream {
		s.step, s.at.attempt = step, seq
	}
}

func (s *streamer) events(ctx context.Context) error {
	for r, err := range s.sessions.Journals.Scan(ctx, s.name, s.at.seq) {
		if err != nil {
			return err
		}
		if err := s.close(ctx, r); err != nil {
			return err
		}
		if s.step == nil {
			s.open(r.Seq, r.Event)
		}
		s.at.seq = r.Seq
		event, err := s.reader.Event(ctx, r)
		if err == nil && event.Type != "" {
			err = s.send(event)
		}
		if err != nil {
			return err
		}
		if ended, ok := r.Event.(*journal.TurnEnded); ok && ended.Turn == s.until && r.Seq > s.claimed && event.Turn != nil {
			return s.end(*event.Turn)
		}
	}
	return nil
}

// close finishes the streaming attempt, if r ends it. A worker stores its last
// delta before it commits the reply, so none is missed.
func (s *streamer) close(ctx context.Context, r journal.Recorded) error {
	step := s.step
	if step == nil {
		return nil
	}
	switch event := r.Event.(type) {
	case *journal.StepReplied:
		defer s.open(0, nil)
		return s.deltas(ctx, atOnce)
	case *journal.TurnEnded:
		if event.Turn != step.Turn {
			return nil
		}
	case *journal.StepStarted, *journal.StepDeferred, *journal.StepOverflowed, *journal.StepRefused, *journal.ModelSwitched, *journal.RolledBack, *journal.Forked:
	default:
		return nil
	}
	if s.at.deltas == 0 {
		s.open(0, nil)
		return nil
	}
	// Its cursor cannot be the attempt's own number, which would resume the deltas.
	s.step, s.at.deltas = nil, maxDeltas
	defer s.open(0, nil)
	return s.send(api.Event{Seq: s.at.seq, Type: "delta.reset", Time: r.Commit.Time, TurnID: step.Turn, Step: step.Step})
}

// When to look for a delta: once its writer said that it could be there, or regardless.
const whenDue, atOnce = false, true

// deltas sends those of the streaming attempt that are new. It gets them one by one,
// since a list reads every shard of the space.
func (s *streamer) deltas(ctx context.Context, regardless bool) error {
	for s.step != nil && (regardless || !time.Now().Before(s.nextDelta)) {
		d, version, err := records.Get[records.Delta](ctx, s.sessions.DB, records.DeltaKey(s.name, s.at.attempt, s.at.deltas+1))
		if err != nil || version == store.Absent {
			return err
		}
		s.at.deltas++
		s.nextDelta = time.UnixMilli(d.Next)
		if err := s.send(api.Event{Seq: s.at.seq, Type: string(d.Type) + ".delta", Time: time.Now().UTC(), TurnID: s.step.Turn, Step: s.step.Step, Text: d.Text}); err != nil {
			return err
		}
	}
	return nil
}

func (s *streamer) send(event api.Event) error {
	if !s.yield(api.Streamed{Cursor: s.at.String(), Event: event}, nil) {
		return errStreamOver
	}
	return nil
}
