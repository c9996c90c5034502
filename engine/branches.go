package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/internal/store"
)

// maxForks bounds a session's forks. A delete visits them all, and so may a read
// of the last in a line.
const maxForks = 1000

// branch is a branch that a caller may see.
type branch struct {
	session journal.Session
	name    journal.Name
}

// branchRow takes a branch's name, and says what its first commit must be.
type branchRow struct {
	Name       string    `json:"name"`
	From       string    `json:"from"`
	At         uint64    `json:"at"`
	CreatedAt  time.Time `json:"created_at"`
	MergedInto string    `json:"merged_into,omitempty"`
}

// branchView describes a branch.
func branchView(row branchRow) Branch {
	view := Branch{Name: row.Name, From: row.From, At: row.At, Status: "active", MergedInto: row.MergedInto, CreatedAt: row.CreatedAt}
	if row.MergedInto != "" {
		view.Status = "merged"
	}
	return view
}

func branchName(r Ref) string { return cmp.Or(r.Branch, journal.Main) }

func (sm *sessionManager) branch(ctx context.Context, c Caller, ref Ref) (branch, error) {
	s, err := sm.session(ctx, c, ref.Session)
	if err != nil {
		return branch{}, err
	}
	return sm.branchOf(ctx, s, branchName(ref))
}

func (sm *sessionManager) branchOf(ctx context.Context, s journal.Session, name string) (branch, error) {
	b := branch{s, s.Journal(name)}
	if name == journal.Main {
		return b, nil
	}
	row, err := sm.branchRow(ctx, s, name)
	if err != nil {
		return b, err
	}
	return b, sm.begin(ctx, s, row)
}

func (sm *sessionManager) branchRow(ctx context.Context, s journal.Session, name string) (branchRow, error) {
	if err := CheckID("branch", name); err != nil {
		return branchRow{}, err
	}
	row, version, err := get[branchRow](ctx, sm.db, branchKey(s.Journal(name)))
	if err == nil && version == store.Absent {
		err = refuse(NotFound, "branch_not_found", "session %q has no branch %q", s.ID, name)
	}
	return row, err
}

// begin writes a branch's first commit, unless it is there. Whoever finds the
// row calls it, so a fork that dies half way is finished by the next.
func (sm *sessionManager) begin(ctx context.Context, s journal.Session, row branchRow) error {
	if origin, err := sm.journals.Origin(ctx, s.Journal(row.Name)); err != nil || origin.At > 0 {
		return err
	}
	inherited, err := sm.journals.Fork(ctx, s.Journal(row.From), row.At, row.Name)
	if err != nil {
		return err
	}
	d := inherited.Draft(row.CreatedAt, 0)
	kernel.Fork(d, row.From)
	if _, err := sm.journals.Append(ctx, d); !errors.Is(err, journal.ErrSlotTaken) {
		return err
	}
	return nil
}

// Fork makes a branch that has another's history up to an event. It copies
// nothing, and takes over nothing that was under way.
func (sm *sessionManager) Fork(ctx context.Context, c Caller, session string, req ForkRequest) (Branch, error) {
	b, err := sm.branch(ctx, c, Ref{Session: session, Branch: req.From})
	if err = cmp.Or(CheckID("name", req.Name), err); err != nil {
		return Branch{}, err
	}
	if !b.session.IsRoot() {
		return Branch{}, errChild(b.session, "fork")
	}
	if err := sm.checkForks(ctx, b.session); err != nil {
		return Branch{}, err
	}
	// A session that has had no input has no event to fork from yet.
	source, err := sm.courier.append(ctx, input{to: b.name, session: &b.session, apply: always(func(*journal.Draft) {})})
	if errors.Is(err, errGone) {
		err = errNoSession(session)
	}
	if err != nil {
		return Branch{}, err
	}
	row := branchRow{Name: req.Name, From: b.name.Branch, At: source.Seq, CreatedAt: time.Now().UTC().Truncate(time.Millisecond)}
	switch {
	case source.Merged != nil:
		return Branch{}, errMerged(b.name)
	case req.At != nil && *req.At > source.Seq:
		return Branch{}, invalid("at", "%d is past the head of %s, which is %d", *req.At, row.From, source.Seq)
	case req.At != nil:
		row.At = max(*req.At, 1) // the first event says whose history it is
	}
	key, won := branchKey(b.session.Journal(row.Name)), false
	if row.Name != journal.Main {
		if won, err = sm.db.put(ctx, write{key: key, value: row}, store.Absent); err != nil {
			return Branch{}, err
		}
	}
	if !won {
		return Branch{}, refuse(Conflict, "branch_exists", "name: session %q already has a branch %q", session, row.Name)
	}
	// A delete that has already listed the branches would miss this one.
	if main, err := sm.journals.Load(ctx, b.session.Journal(journal.Main)); err != nil || main.Deleted {
		return Branch{}, cmp.Or(err, errNoSession(session))
	}
	return branchView(row), sm.begin(ctx, b.session, row)
}

func (sm *sessionManager) checkForks(ctx context.Context, s journal.Session) error {
	rows, count := branchKey(s.Journal("")), 0
	err := each(ctx, sm.db, under(rows), func(string, branchRow) (bool, error) {
		count++
		return count < maxForks, nil
	})
	if count >= maxForks {
		return refuse(TooLarge, "too_large", "session %q has %d forks, which is the limit; start a new session", s.ID, maxForks)
	}
	return err
}

// Branches lists a session's branches: main, then the rest by name.
func (sm *sessionManager) Branches(ctx context.Context, c Caller, session string, p Page) (List[Branch], error) {
	page, pageErr := newPager[Branch](p)
	s, err := sm.session(ctx, c, session)
	if err = cmp.Or(pageErr, err); err != nil {
		return List[Branch]{}, err
	}
	prefix, after := branchKey(s.Journal("")), branchKey(s.Journal(p.After)).ID
	switch p.After {
	case "":
		page.add(branchView(branchRow{Name: journal.Main, CreatedAt: s.CreatedAt}), journal.Main)
	case journal.Main:
		after = ""
	}
	err = each(ctx, sm.db, page.records(prefix.Space, prefix.ID, after), func(_ string, row branchRow) (bool, error) {
		return page.add(branchView(row), row.Name), nil
	})
	return page.List, err
}

// Merge freezes an idle branch, and gives its last outcome to another, by default
// main, as context. Repeating it does no harm.
func (sm *sessionManager) Merge(ctx context.Context, c Caller, ref Ref, into string) (Branch, error) {
	into = cmp.Or(into, journal.Main)
	b, err := sm.branch(ctx, c, ref)
	if err != nil {
		return Branch{}, err
	}
	if b.name.Branch == journal.Main || b.name.Branch == into {
		return Branch{}, invalid("name", "main cannot be merged, nor a branch into itself")
	}
	target, err := sm.branchOf(ctx, b.session, into)
	if err != nil {
		return Branch{}, err
	}
	s, err := sm.journals.Load(ctx, target.name)
	if err != nil {
		return Branch{}, err
	}
	r, err := sm.courier.deliver(ctx, input{to: b.name, apply: func(d *journal.Draft) error {
		switch {
		case d.Merged != nil && d.Merged.Into == into:
		case d.Merged != nil:
			return errMerged(b.name)
		case s.Merged != nil:
			return errMerged(target.name)
		case kernel.CurrentTurn(d.State) != "":
			return refuse(Conflict, "branch_busy", "branch %q has a turn that has not ended; wait for it, or cancel it", b.name.Branch)
		default:
			kernel.Merge(d, into)
		}
		return nil
	}})
	if errors.Is(err, errGone) {
		err = errNoSession(ref.Session)
	}
	if err != nil {
		return Branch{}, err
	}
	// The worker will do this too, but the caller's next turn must see it.
	row, err := sm.handOn(ctx, b.session, b.name.Branch, r.Merged)
	return branchView(row), err
}

// handOn is the effect of a merge.
func (sm *sessionManager) handOn(ctx context.Context, s journal.Session, name string, m *journal.Merged) (branchRow, error) {
	// If the target has been merged in the meantime, main gets the outcome.
	for _, into := range []string{m.Into, journal.Main} {
		_, err := sm.courier.append(ctx, input{to: s.Journal(into), id: "merge/" + name, apply: func(d *journal.Draft) error {
			if d.Merged != nil {
				return errMerged(d.Name)
			}
			d.Emit(&journal.MergeReceived{From: name, Outcome: m.Outcome})
			return nil
		}})
		if err == nil || errors.Is(err, errGone) {
			break
		}
		if !isKind(err, Conflict) {
			return branchRow{}, err
		}
	}
	key := branchKey(s.Journal(name))
	row, version, err := get[branchRow](ctx, sm.db, key)
	if err != nil || version == store.Absent {
		return row, err
	}
	row.MergedInto = m.Into
	_, err = sm.db.put(ctx, write{key: key, value: row}, version)
	return row, err
}

func errMerged(n journal.Name) error {
	return refuse(Conflict, "branch_merged", "branch %q has been merged, and can only be read", n.Branch)
}
