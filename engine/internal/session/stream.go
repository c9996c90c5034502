package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/internal/view"
	"github.com/tarry-run/tarry/internal/store"
)

// Stream returns a branch's events after a cursor, or an event's Seq, and then
// those that follow, until ctx ends or the session is deleted. Replies to turns
// sent with Stream come in pieces first, as text.delta and reasoning.delta; if an
// attempt then fails, delta.reset says to drop them. An error ends the sequence.
func (sm *Manager) Stream(ctx context.Context, c api.Caller, ref api.Ref, cursor string) (iter.Seq2[api.Streamed, error], error) {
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
	s := &streamer{sessions: sm, name: b.name, reader: view.NewReader(sm.Journals, b.session, b.name), at: at}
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

// position is a place in a stream: after an event and, if a streaming attempt was
// open then, after some of its deltas.
type position struct {
	seq, attempt uint64
	deltas       int
}

func (p position) String() string {
	if p.attempt == 0 || p.attempt == p.seq && p.deltas == 0 {
		return view.FormatSeq(p.seq)
	}
	return fmt.Sprintf("%d.%d.%d", p.seq, p.attempt, p.deltas)
}

func parseCursor(cursor string) (position, error) {
	var numbers [3]uint64
	parts := strings.Split(cmp.Or(cursor, "0"), ".")
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 48)
		if err != nil || len(parts) != 1 && len(parts) != 3 || i == 1 && n > numbers[0] {
			return position{}, view.BadCursor(api.Page{After: cursor})
		}
		numbers[i] = n
	}
	return position{numbers[0], numbers[1], int(numbers[2])}, nil //nolint:gosec // it has 48 bits
}

// maxDeltas, in a position, means that the attempt's deltas have been reset.
const maxDeltas = 999_999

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
}

func (s *streamer) run(ctx context.Context, head *journal.State) (err error) {
	for idle := 0; err == nil; idle++ {
		before := s.at
		s.reader.Head = head
		if head.Seq > s.at.seq {
			err = s.events(ctx)
		}
		if err == nil {
			err = s.deltas(ctx)
		}
		if err != nil {
			return err
		}
		if head.Deleted {
			return errStreamOver
		}
		if s.at != before || s.step != nil {
			idle = 0
		}
		head, err = s.sessions.follow(ctx, head, ident.Backoff(idle/4, records.DeltaEvery/2, time.Second))
	}
	return err
}

func (s *streamer) open(seq uint64, event journal.Event) {
	s.step, s.at.attempt, s.at.deltas = nil, 0, 0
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
		return s.deltas(ctx)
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

// deltas sends those of the streaming attempt that are new.
func (s *streamer) deltas(ctx context.Context) error {
	if s.step == nil {
		return nil
	}
	name := s.name
	r := store.Range{Space: name.String(), Prefix: records.DeltaKey(name, s.at.attempt, 0).ID, After: records.DeltaKey(name, s.at.attempt, s.at.deltas).ID}
	return records.Each(ctx, s.sessions.DB, r, func(id string, d records.Delta) (bool, error) {
		if id != records.DeltaKey(name, s.at.attempt, s.at.deltas+1).ID {
			return false, nil // they are expiring, or this read raced a write
		}
		s.at.deltas++
		return true, s.send(api.Event{Seq: s.at.seq, Type: string(d.Type) + ".delta", Time: time.Now().UTC(), TurnID: s.step.Turn, Step: s.step.Step, Text: d.Text})
	})
}

func (s *streamer) send(event api.Event) error {
	if !s.yield(api.Streamed{Cursor: s.at.String(), Event: event}, nil) {
		return errStreamOver
	}
	return nil
}
