package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/deliver"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/internal/store"
)

// catchUp is how far back each missed time still gets a turn of its own. One
// turn stands for all those before, so an outage does not end in a flood.
const catchUp = 15 * time.Minute

// fire sends a schedule's turns that are due, and only then sets it again. Each
// turn's id names its due time, so a crash or a second sweep adds none. A row
// that is left at its version is finished, and the sweep deletes it.
func (sw *sweeper) fire(ctx context.Context, row records.Schedule, version store.Version) error {
	s, _, err := records.Get[journal.Session](ctx, sw.db, records.SessionKey(row.Journal.Tenant, row.SessionID))
	if err != nil || s.Incarnation != row.Journal.Incarnation {
		return err
	}
	times, err := row.Timetable()
	if err != nil {
		return err
	}
	now := time.Now()
	for !row.NextAt.After(now) {
		if err := sw.sendScheduled(ctx, s, row); errors.Is(err, deliver.ErrDeleted) {
			return nil
		} else if err != nil {
			return err
		}
		if horizon := now.Add(-catchUp); row.NextAt.Before(horizon) {
			row.NextAt = horizon
		}
		row.NextAt = times.Next(row.NextAt)
		if row.NextAt.IsZero() {
			return nil
		}
	}
	_, err = sw.db.Put(ctx, row.Write(), version)
	return err
}

// sendScheduled sends the turn for row.NextAt. Once its branch has been merged,
// it goes to the main one.
func (sw *sweeper) sendScheduled(ctx context.Context, s journal.Session, row records.Schedule) error {
	prompt, _ := json.Marshal(row.Prompt) // a string always encodes
	id := fmt.Sprintf("schedule:%s:%s:%.8s", row.Name, row.NextAt.UTC().Format("20060102T150405Z"), row.ID)
	q, err := check.Turn(api.TurnRequest{ID: id, Input: prompt})
	if err != nil {
		return err
	}
	for _, name := range []string{row.Branch, journal.Main} {
		err = sw.sessions.sendInsured(ctx, s, name, q)
		if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Code != "branch_merged" {
			break
		}
	}
	return err
}

// insuredFor is how long a scheduled turn may sit in the journal with no wake.
const insuredFor = 2 * time.Minute

// sendInsured sends a turn that nobody may send again: if the sweep dies before
// the wake and the schedule is then deleted or paused, a timer wakes the branch.
func (sm *sessionManager) sendInsured(ctx context.Context, s journal.Session, name string, q journal.TurnQueued) error {
	b := branch{s, s.Journal(name)}
	timer := records.TimerKey(b.name, q.Turn)
	if err := sm.db.SetTimer(ctx, timer, time.Now().Add(insuredFor), records.Timer{Wake: &b.name}); err != nil {
		return err
	}
	if _, err := sm.send(ctx, b, q, ""); err != nil {
		return err
	}
	return sm.db.Remove(ctx, timer, store.Any)
}
