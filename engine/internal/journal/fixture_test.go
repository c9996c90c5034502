package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/store"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

var (
	epoch   = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	session = Session{Tenant: "acme", ID: "s", Incarnation: "inc", Metadata: []byte("{}"), Permissions: PermissionsDefault}
	errDown = errors.New("the store is down")
)

// fixture is a store with one session in it. It is that store too, so that a test
// can make it fail.
type fixture struct {
	*inmem.Store
	t        *testing.T
	journals *Journals
	head     *State

	// onAppend, if set, stands in for an append, and is handed the real one.
	onAppend  func(write func() error) error
	blobsDown bool
	// observed counts the commits that the Observer was told of, and read those that were read.
	observed, read int
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Store: inmem.NewStore(), t: t, head: &State{Name: session.Journal(Main)}}
	f.journals = f.process()
	f.add(&SessionCreated{Session: session})
	return f
}

// process returns the journals as a new process sees them, with nothing cached.
func (f *fixture) process() *Journals {
	return New(f, func(context.Context, *State, *State, []Event) { f.observed++ })
}

func (f *fixture) Append(ctx context.Context, journal string, c store.Commit) error {
	write := func() error { return f.Store.Append(ctx, journal, c) }
	if f.onAppend != nil {
		return f.onAppend(write)
	}
	return write()
}

func (f *fixture) Read(ctx context.Context, journal string, from uint64, limit int) ([]store.Commit, error) {
	commits, err := f.Store.Read(ctx, journal, from, limit)
	f.read += len(commits)
	return commits, err
}

func (f *fixture) PutBlob(ctx context.Context, name string, data []byte) error {
	if f.blobsDown {
		return errDown
	}
	return f.Store.PutBlob(ctx, name, data)
}

func draft(s *State, events ...Event) *Draft {
	d := s.Draft(epoch, 0)
	for _, e := range events {
		d.Emit(e)
	}
	return d
}

// add commits events at the head.
func (f *fixture) add(events ...Event) {
	f.t.Helper()
	var err error
	f.head, err = f.journals.Append(f.t.Context(), draft(f.head, events...))
	f.must(err)
}

// addRaw stores bytes as the next commit.
func (f *fixture) addRaw(data string) {
	f.must(f.Store.Append(f.t.Context(), f.head.Name.String(), store.Commit{Seq: f.head.Seq + 1, Data: []byte(data)}))
}

// addTurns commits n whole turns of 10 KB, each in one commit.
func (f *fixture) addTurns(n int) {
	for range n {
		id := fmt.Sprint("t", f.head.Seq)
		f.add(queued(id, strings.Repeat("x", 10_000)), started(id), ended(id))
	}
}

func (f *fixture) coldLoad() (*State, error) { return f.process().Load(f.t.Context(), f.head.Name) }

// checkColdLoad checks that the store holds the state that the writer has.
func (f *fixture) checkColdLoad() {
	f.t.Helper()
	s, err := f.coldLoad()
	f.must(err)
	f.equal(f.head, s)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) equal(want, got any) {
	f.t.Helper()
	stamp := cmpopts.IgnoreFields(ledger.State{}, "SchemaVersion") // encoding sets it
	if diff := cmp.Diff(want, got, stamp, cmpopts.IgnoreUnexported(State{}), cmpopts.EquateEmpty()); diff != "" {
		f.t.Errorf("(-want +got):\n%.2000s", diff)
	}
}

func (f *fixture) failsWith(err error, cause string) {
	f.t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		f.t.Errorf("got the error %v, want one with %q", err, cause)
	}
}

func queued(id, text string) Event { return &TurnQueued{Turn: id, Parts: model.TextParts(text)} }
func started(id string) Event      { return &TurnStarted{Admitted: Admitted{Turn: id}} }
func ended(id string) Event {
	return &TurnEnded{Outcome: Outcome{Turn: id, Ending: Ending{Status: Completed}}}
}

func inbox(s *State) (turns []string) {
	for _, q := range s.Inbox {
		turns = append(turns, q.Turn)
	}
	return turns
}
