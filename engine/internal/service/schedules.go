package service

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/internal/retry"
	"github.com/tarry-run/tarry/internal/store"
)

const (
	maxSchedules    = 100
	maxScheduleName = 64
	maxPrompt       = 16 << 10
)

// activate makes a schedule due at its first time after now. A one-off whose
// time has passed is due at once.
func activate(r *records.Schedule, now time.Time) error {
	t, err := r.Timetable()
	if err != nil {
		return check.Refuse(api.Invalid, api.CodeInvalidRequest, "%v", err)
	}
	r.Status, r.NextAt = records.ScheduleActive, cmp.Or(t.Next(now), t.Once)
	return nil
}

func summarise(r records.Schedule) records.ScheduleSummary {
	return records.ScheduleSummary{Name: r.Name, Status: r.Status, Prompt: r.Prompt, Schedule: r.Schedule.Schedule, Timezone: r.Timezone, NextAt: r.NextAt}
}

// changeSchedule creates, pauses, resumes or deletes one of the session's schedules.
func (s scoped) changeSchedule(ctx context.Context, callID string, a builtin.ScheduleArgs) (result records.ScheduleSummary, err error) {
	if err := cmp.Or(s.req.writable(), s.checkSchedule(a)); err != nil {
		return result, err
	}
	id := ident.Derive(s.req.Key, callID, a.Action, a.Name, a.Prompt, a.Schedule, a.Timezone)
	key := records.NoteKey(s.req.Journal, id)
	note := records.ScheduleNote{At: time.Now().UTC().Truncate(time.Second)}
	first, err := s.DB.Put(ctx, records.Write{Key: key, Value: note}, store.Absent)
	if err == nil && !first {
		note, _, err = records.Get[records.ScheduleNote](ctx, s.DB, key)
	}
	if err != nil {
		return result, err
	}
	if note.Result != nil {
		return *note.Result, nil
	}
	err = retry.OnConflict(ctx, func() (bool, error) {
		stored, version, err := records.Get[records.Timer](ctx, s.DB, records.ScheduleKey(s.req.Journal, a.Name))
		if err != nil {
			return true, err
		}
		if a.Action == "delete" && (stored.Fire != nil || !first) {
			result = records.ScheduleSummary{Name: a.Name, Status: records.ScheduleDeleted}
			return true, s.DB.Remove(ctx, records.ScheduleKey(s.req.Journal, a.Name), store.Any)
		}
		row, err := s.applyChange(ctx, stored.Fire, a, id, note.At)
		if err != nil {
			return true, err
		}
		result = summarise(row)
		return s.DB.Put(ctx, row.Write(), version)
	})
	if err == nil {
		note.Result = &result
		_, err = s.DB.Put(ctx, records.Write{Key: key, Value: note}, store.Any)
	}
	return result, err
}

func (s scoped) checkSchedule(a builtin.ScheduleArgs) error {
	switch {
	case !s.req.Session.IsRoot():
		// Its prompt would run as the root's own turn, free of the child's ceiling and budget.
		return check.Refuse(api.Forbidden, api.CodeForbidden, "a sub-agent cannot change schedules; only the agent of the root session can")
	case a.Action != "create" && a.Action != "pause" && a.Action != "resume" && a.Action != "delete":
		return check.Invalid("action", "%.40q is not create, pause, resume or delete", a.Action)
	case a.Action == "create" && strings.TrimSpace(a.Prompt) == "":
		return check.Invalid("prompt", "is required")
	}
	return cmp.Or(check.Text("name", a.Name, maxScheduleName), check.ID("name", a.Name), check.Text("prompt", a.Prompt, maxPrompt))
}

// applyChange returns what a change makes of the schedule that is stored, if one is.
func (s scoped) applyChange(ctx context.Context, stored *records.Schedule, a builtin.ScheduleArgs, id string, now time.Time) (row records.Schedule, err error) {
	zone := cmp.Or(a.Timezone, "UTC")
	if stored != nil {
		row = *stored
		switch {
		case a.Action == "pause":
			row.Status, row.NextAt = records.SchedulePaused, time.Time{}
		case a.Action == "resume" && row.Status == records.SchedulePaused:
			err = activate(&row, now)
		case a.Action == "create" && (row.Prompt != a.Prompt || row.Schedule.Schedule != a.Schedule || row.Timezone != zone):
			err = check.Refuse(api.Conflict, api.CodeScheduleExists, "name: another schedule is called %q; delete it first, or choose a new name", a.Name)
		}
		return row, err
	}
	if a.Action != "create" {
		return row, check.NoSchedule(a.Name)
	}
	if full, err := s.DB.HasAtLeast(ctx, records.ScheduleKey(s.req.Journal, ""), maxSchedules); full || err != nil {
		return row, cmp.Or[error](err, check.Refuse(api.TooLarge, api.CodeTooLarge, "the session is at its limit of %d schedules; delete some", maxSchedules))
	}
	row = records.Schedule{Journal: s.req.Journal, ID: id, Schedule: api.Schedule{
		Name: a.Name, SessionID: s.req.Session.ID, Branch: s.req.Journal.Branch, Agent: s.req.Session.Agent, User: s.req.Session.User,
		Prompt: a.Prompt, Schedule: a.Schedule, Timezone: zone, CreatedAt: now,
	}}
	err = activate(&row, now)
	return row, err
}
