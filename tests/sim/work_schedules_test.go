package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/store"
)

const (
	schedule = "schedule"
	// reminder and a schedule's name are its prompt.
	reminder = "Remember "
	// A name starts with its kind.
	oneOff, cron = "once", "cron"
	cronEvery    = 2 * time.Minute
	// catchUp is how late a sweep must be for due times to share a turn.
	catchUp = 15 * time.Minute
)

// timetable is what an operator has seen and done of a seed's schedules, by name.
type timetable struct {
	w        *world
	watching map[string]bool
	// reached is a time before which all had been sent, and ended is when the delete was acknowledged.
	reached, ended map[string]time.Time
}

// setSchedules has some models set a few schedules, and an operator delete each cron after some minutes.
func setSchedules(w *world) {
	if !w.chance(0.15) {
		return
	}
	left := 2
	w.agent.builtins = append(w.agent.builtins, schedule)
	w.agent.habits = append(w.agent.habits, func(_ string, call func(name, input string)) {
		if left--; left >= 0 {
			kind := pick(w, oneOff, cron)
			name, when := fmt.Sprint(kind, left), map[string]string{oneOff: "in 70s", cron: "*/2 * * * *"}[kind]
			call(schedule, fmt.Sprintf(`{"action":"create","name":%q,"prompt":%q,"schedule":%q}`, name, reminder+name, when))
		}
	})
	t := &timetable{w, map[string]bool{}, map[string]time.Time{}, map[string]time.Time{}}
	w.onPut = append(w.onPut, func(r store.Record) {
		tenant, ok := strings.CutPrefix(r.Space, "schedules/")
		if _, name, _ := strings.Cut(r.ID, ":"); ok && strings.HasPrefix(name, cron) && !t.watching[r.ID] {
			t.watching[r.ID] = true
			w.after(time.Minute+w.upTo(5*time.Minute), func() { t.retire(tenant, name, r.ID) })
		}
	})
	w.finally(t.check)
}

func (t *timetable) retire(tenant, name, record string) {
	w := t.w
	listed := all(w, func(p engine.Page) (engine.List[engine.Schedule], error) {
		return w.observer().Schedules(unbounded, engine.Caller{Tenant: tenant}, "", p)
	})
	i := slices.IndexFunc(listed, func(s engine.Schedule) bool { return s.Name == name })
	if t.watching[record] = false; i < 0 {
		return // check requires that its session has gone
	}
	s := listed[i]
	if t.reached[name] = s.NextAt; w.struckOnly() && time.Since(s.NextAt) > 90*time.Second {
		w.failf("the schedule", "%s has been due since %s, and nothing has gone wrong", name, s.NextAt)
	}
	request(w, "delete schedule "+name, func(ctx context.Context, e *engine.Engine) (struct{}, error) {
		return struct{}{}, e.DeleteSchedule(ctx, engine.Caller{Tenant: tenant}, s.SessionID, name)
	}, func(struct{}, *engine.Error) { t.ended[name] = time.Now() })
}

// scheduled reads the id of a schedule's turn.
func scheduled(turn string) (name string, due time.Time, ok bool) {
	parts := strings.Split(turn, ":")
	if len(parts) != 4 {
		return "", due, false
	}
	due, err := time.Parse("20060102T150405Z", parts[2])
	return parts[1], due, err == nil
}

// check requires one turn for each due time of a schedule that the model was told it has, on
// whichever branch, and none early or after its end.
func (t *timetable) check(h *history) {
	w := t.w
	sent, starts := map[string][]engine.Event{}, map[string]int{}
	for _, l := range h.lives {
		for _, o := range w.orders(l, schedule) {
			starts[o.Name]++
		}
		for _, e := range l.events {
			if name, due, ok := scheduled(e.TurnID); ok && e.Type == "turn.queued" {
				twice := slices.ContainsFunc(sent[name], func(old engine.Event) bool { return old.TurnID == e.TurnID })
				if end, ended := t.ended[name]; twice || l.parent != nil || e.Time.Before(due) || ended && due.After(end) {
					w.failf("the schedule", "%s got %s at %s: twice, early, or after its end", l.journal, e.TurnID, e.Time)
				}
				sent[name] = append(sent[name], e)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		if strings.HasPrefix(name, oneOff) && len(sent[name]) > starts[name] {
			w.failf("the schedule", "%s was set %d times, and sent %d turns", name, starts[name], len(sent[name]))
		}
	}
	for _, l := range h.lives {
		for _, e := range l.events {
			if e.Type != "call.completed" || e.Call.Name != schedule || e.Message.IsError || w.deleted(l) {
				continue
			}
			var set struct {
				Name   string
				NextAt time.Time
			}
			if _, text, ok := strings.Cut(e.Message.Content, "{"); ok && json.Unmarshal([]byte("{"+text), &set) == nil {
				t.checkSent(l, set.Name, set.NextAt, sent[set.Name])
			}
		}
	}
}

func (t *timetable) checkSent(l *life, name string, first time.Time, sent []engine.Event) {
	w, kind := t.w, "cron fired"
	until, seen := t.reached[name]
	if strings.HasPrefix(name, oneOff) {
		kind, until, seen = "one-off fired", first.Add(time.Second), true
	}
	if !seen || l.parent != nil {
		w.failf("the schedule", "%s set %s, which a child may not, or which then vanished", l.name, name)
	}
	for due := first; due.Before(until); due = due.Add(cronEvery) {
		if !slices.ContainsFunc(sent, func(e engine.Event) bool {
			_, at, _ := scheduled(e.TurnID)
			return at.Equal(due) || at.Before(due) && e.Time.Sub(due) > catchUp
		}) {
			w.failf("the schedule", "%s of %s sent no turn for %s", name, l.name, due)
		}
		w.reached[kind]++
	}
}
