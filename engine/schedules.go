package engine

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/timetable"
	"github.com/tarry-run/tarry/internal/store"
)

const (
	maxSchedules    = 100
	maxScheduleName = 64
	maxPrompt       = 16 << 10
)

// The statuses of a schedule.
const (
	scheduleActive  = "active"
	schedulePaused  = "paused"
	scheduleDeleted = "deleted"
)

// scheduleRow is a schedule, kept as a chore that is due at NextAt.
type scheduleRow struct {
	Schedule
	Journal journal.Name `json:"journal"`
	// ID derives from the call that created it.
	ID string `json:"id"`
}

func (r scheduleRow) key() store.Key { return scheduleKey(r.Journal, r.Name) }

func (r scheduleRow) write() write {
	return write{key: r.key(), value: chore{Fire: &r}, due: r.NextAt}
}

// Timetable returns the times at which the schedule fires.
func (r scheduleRow) Timetable() (timetable.Timetable, error) {
	return timetable.Parse(r.Schedule.Schedule, r.Timezone, r.CreatedAt)
}

// activate makes a schedule due at its first time after now. A one-off whose
// time has passed is due at once.
func activate(r *scheduleRow, now time.Time) error {
	t, err := r.Timetable()
	if err != nil {
		return refuse(Invalid, "invalid_request", "%v", err)
	}
	r.Status, r.NextAt = scheduleActive, cmp.Or(t.Next(now), t.Once)
	return nil
}

// scheduleSummary is a schedule as a model or a package sees it.
type scheduleSummary struct {
	Name     string    `json:"name"`
	Status   string    `json:"status"`
	Prompt   string    `json:"prompt,omitempty"`
	Schedule string    `json:"schedule,omitempty"`
	Timezone string    `json:"timezone,omitempty"`
	NextAt   time.Time `json:"nextAt,omitzero"`
}

func summarise(r scheduleRow) scheduleSummary {
	return scheduleSummary{r.Name, r.Status, r.Prompt, r.Schedule.Schedule, r.Timezone, r.NextAt}
}

// scheduleNote is written before a change and again after it. A repeat of a
// change that finished gets its Result. A repeat of one that may have landed
// starts from the same At, and so can only name the same turns.
type scheduleNote struct {
	At     time.Time        `json:"at"`
	Result *scheduleSummary `json:"result,omitempty"`
}

// changeSchedule creates, pauses, resumes or deletes one of the session's schedules.
func (s service) changeSchedule(ctx context.Context, callID string, a builtin.ScheduleArgs) (result scheduleSummary, err error) {
	if err := cmp.Or(s.call.writable(), s.checkSchedule(a)); err != nil {
		return result, err
	}
	id := ident.Derive(s.call.key, callID, a.Action, a.Name, a.Prompt, a.Schedule, a.Timezone)
	key := noteKey(s.call.journal, id)
	note := scheduleNote{At: time.Now().UTC().Truncate(time.Second)}
	first, err := s.db.put(ctx, write{key: key, value: note}, store.Absent)
	if err == nil && !first {
		note, _, err = get[scheduleNote](ctx, s.db, key)
	}
	if err != nil {
		return result, err
	}
	if note.Result != nil {
		return *note.Result, nil
	}
	err = contend(ctx, func() (bool, error) {
		stored, version, err := get[chore](ctx, s.db, scheduleKey(s.call.journal, a.Name))
		if err != nil {
			return true, err
		}
		if a.Action == "delete" && (stored.Fire != nil || !first) {
			result = scheduleSummary{Name: a.Name, Status: scheduleDeleted}
			return true, s.db.remove(ctx, scheduleKey(s.call.journal, a.Name), store.Any)
		}
		row, err := s.revise(ctx, stored.Fire, a, id, note.At)
		if err != nil {
			return true, err
		}
		result = summarise(row)
		return s.db.put(ctx, row.write(), version)
	})
	if err == nil {
		note.Result = &result
		_, err = s.db.put(ctx, write{key: key, value: note}, store.Any)
	}
	return result, err
}

func (s service) checkSchedule(a builtin.ScheduleArgs) error {
	switch {
	case !s.call.session.IsRoot():
		// Its prompt would run as the root's own turn, free of the child's ceiling and budget.
		return refuse(Forbidden, "forbidden", "a sub-agent cannot change schedules; only the agent of the root session can")
	case a.Action != "create" && a.Action != "pause" && a.Action != "resume" && a.Action != "delete":
		return invalid("action", "%.40q is not create, pause, resume or delete", a.Action)
	case a.Action == "create" && strings.TrimSpace(a.Prompt) == "":
		return invalid("prompt", "is required")
	}
	return cmp.Or(checkText("name", a.Name, maxScheduleName), CheckID("name", a.Name), checkText("prompt", a.Prompt, maxPrompt))
}

// revise returns what a change makes of the schedule that is stored, if one is.
func (s service) revise(ctx context.Context, stored *scheduleRow, a builtin.ScheduleArgs, id string, now time.Time) (row scheduleRow, err error) {
	zone := cmp.Or(a.Timezone, "UTC")
	if stored != nil {
		row = *stored
		switch {
		case a.Action == "pause":
			row.Status, row.NextAt = schedulePaused, time.Time{}
		case a.Action == "resume" && row.Status == schedulePaused:
			err = activate(&row, now)
		case a.Action == "create" && (row.Prompt != a.Prompt || row.Schedule.Schedule != a.Schedule || row.Timezone != zone):
			err = refuse(Conflict, "schedule_exists", "name: another schedule is called %q; delete it first, or choose a new name", a.Name)
		}
		return row, err
	}
	if a.Action != "create" {
		return row, errNoSchedule(a.Name)
	}
	if full, err := s.db.holds(ctx, scheduleKey(s.call.journal, ""), maxSchedules); full || err != nil {
		return row, cmp.Or[error](err, refuse(TooLarge, "too_large", "the session is at its limit of %d schedules; delete some", maxSchedules))
	}
	row = scheduleRow{Journal: s.call.journal, ID: id, Schedule: Schedule{
		Name: a.Name, SessionID: s.call.session.ID, Branch: s.call.journal.Branch, Agent: s.call.session.Agent, User: s.call.session.User,
		Prompt: a.Prompt, Schedule: a.Schedule, Timezone: zone, CreatedAt: now,
	}}
	err = activate(&row, now)
	return row, err
}

func errNoSchedule(name string) error {
	return refuse(NotFound, "schedule_not_found", "the session has no schedule %q", name)
}

// Schedules lists a session's schedules by name. With no session, it lists all
// that the caller may see.
func (sm *sessionManager) Schedules(ctx context.Context, c Caller, session string, p Page) (List[Schedule], error) {
	page, err := newPager[Schedule](p)
	if err = cmp.Or(err, CheckID("tenant", c.Tenant)); err != nil {
		return List[Schedule]{}, err
	}
	rows := store.Key{Space: scheduleKey(journal.Name{Tenant: c.Tenant}, "").Space}
	if session != "" {
		s, err := sm.session(ctx, c, session)
		if err != nil {
			return List[Schedule]{}, err
		}
		rows = scheduleKey(s.Journal(journal.Main), "")
	}
	err = each(ctx, sm.db, page.records(rows.Space, rows.ID, p.After), func(id string, row chore) (bool, error) {
		return !visible(c, journal.Session{Agent: row.Fire.Agent, User: row.Fire.User}) || page.add(row.Fire.Schedule, id), nil
	})
	return page.List, err
}

// DeleteSchedule removes a schedule. A turn that it has already sent still runs.
func (sm *sessionManager) DeleteSchedule(ctx context.Context, c Caller, session, name string) error {
	s, err := sm.session(ctx, c, session)
	if err = cmp.Or(err, CheckID("name", name)); err != nil {
		return err
	}
	key := scheduleKey(s.Journal(journal.Main), name)
	if _, version, err := get[chore](ctx, sm.db, key); err != nil || version == store.Absent {
		return cmp.Or(err, errNoSchedule(name))
	}
	return sm.db.remove(ctx, key, store.Any)
}

func (db *recordDB) schedulesOf(ctx context.Context, s journal.Session) (rows []scheduleRow, err error) {
	prefix := scheduleKey(s.Journal(journal.Main), "")
	err = each(ctx, db, under(prefix), func(_ string, c chore) (bool, error) {
		rows = append(rows, *c.Fire)
		return true, nil
	})
	return rows, err
}

// unlistSchedules removes a deleted session's schedules.
func (sm *sessionManager) unlistSchedules(ctx context.Context, s journal.Session) error {
	if !s.IsRoot() {
		return nil
	}
	rows, err := sm.db.schedulesOf(ctx, s)
	for _, row := range rows {
		err = cmp.Or(err, sm.db.remove(ctx, row.key(), store.Any))
	}
	return err
}
