package session

import (
	"cmp"
	"context"
	"time"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/internal/view"
	"github.com/tarry-run/tarry/internal/store"
)

// fallbackWakeAfter is how long a scheduled turn may sit in the journal with no wake.
const fallbackWakeAfter = 2 * time.Minute

// SendScheduled sends a turn that nobody may send again: if the sweep dies before
// the wake and the schedule is then deleted or paused, a timer wakes the branch.
func (sm *Manager) SendScheduled(ctx context.Context, s journal.Session, name string, q journal.TurnQueued) error {
	b := branch{s, s.Journal(name)}
	timer := records.TimerKey(b.name, q.Turn)
	if err := sm.DB.SetTimer(ctx, timer, time.Now().Add(fallbackWakeAfter), records.Timer{Wake: &b.name}); err != nil {
		return err
	}
	if _, err := sm.send(ctx, b, q, ""); err != nil {
		return err
	}
	return sm.DB.Remove(ctx, timer, store.Any)
}

// Schedules lists a session's schedules by name. With no session, it lists all
// that the caller may see.
func (sm *Manager) Schedules(ctx context.Context, c api.Caller, session string, p api.Page) (api.List[api.Schedule], error) {
	page, err := view.NewPager[api.Schedule](p)
	if err = cmp.Or(err, check.ID("tenant", c.Tenant)); err != nil {
		return api.List[api.Schedule]{}, err
	}
	rows := store.Key{Space: records.ScheduleKey(journal.Name{Tenant: c.Tenant}, "").Space}
	if session != "" {
		s, err := sm.Find(ctx, c, session)
		if err != nil {
			return api.List[api.Schedule]{}, err
		}
		rows = records.ScheduleKey(s.Journal(journal.Main), "")
	}
	err = records.Each(ctx, sm.DB, page.Range(rows.Space, rows.ID, p.After), func(id string, row records.Timer) (bool, error) {
		if !check.Visible(c, journal.Session{Agent: row.Fire.Agent, User: row.Fire.User}) {
			return true, nil
		}
		return page.Add(row.Fire.Schedule, id), nil
	})
	return page.List, err
}

// DeleteSchedule removes a schedule. A turn that it has already sent still runs.
func (sm *Manager) DeleteSchedule(ctx context.Context, c api.Caller, session, name string) error {
	s, err := sm.Find(ctx, c, session)
	if err = cmp.Or(err, check.ID("name", name)); err != nil {
		return err
	}
	key := records.ScheduleKey(s.Journal(journal.Main), name)
	if _, version, err := records.Get[records.Timer](ctx, sm.DB, key); err != nil || version == store.Absent {
		return cmp.Or(err, check.NoSchedule(name))
	}
	return sm.DB.Remove(ctx, key, store.Any)
}

// unlistSchedules removes a deleted session's schedules.
func (sm *Manager) unlistSchedules(ctx context.Context, s journal.Session) error {
	if !s.IsRoot() {
		return nil
	}
	rows, err := sm.DB.Schedules(ctx, s)
	for _, row := range rows {
		err = cmp.Or(err, sm.DB.Remove(ctx, row.Key(), store.Any))
	}
	return err
}
