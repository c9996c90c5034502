// Package timetable says when a schedule is due. It reads no clock.
package timetable

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // Lambda's image may have no zones

	"github.com/adhocore/gronx"
)

// Timetable is one time, or a cron expression in a zone.
type Timetable struct {
	// Once is the time of a one-off, and zero for a cron expression.
	Once time.Time

	cron string
	zone *time.Location
	// hourly means that every hour matches, so that time goes by as it really
	// does, and not as the wall clock shows it.
	hourly bool
}

const (
	maxText = 256
	// maxYears keeps a time within what every store and format can write.
	maxYears = 100
)

var macros = map[string]string{
	"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *",
}

// Parse reads a cron expression, a time, or a delay from now. An empty zone is
// UTC. The error starts with the name of the field.
func Parse(text, zone string, now time.Time) (t Timetable, err error) {
	if t.zone, err = time.LoadLocation(zone); err != nil || zone == "Local" {
		return t, fmt.Errorf("timezone: %.40q is not a zone such as Europe/Paris", zone)
	}
	if len(text) > maxText {
		return t, fmt.Errorf("schedule: %d bytes are over the limit of %d", len(text), maxText)
	}
	text = strings.Join(strings.Fields(text), " ")
	if t.Once = t.parseOnce(text, now); !t.Once.IsZero() {
		t.Once = t.Once.UTC().Truncate(time.Second)
		if t.Once.Before(now.Add(-time.Minute)) {
			return t, fmt.Errorf("schedule: that has passed; it is now %s", now.In(t.zone).Format(time.RFC3339))
		}
		if t.Once.After(now.AddDate(maxYears, 0, 0)) {
			return t, fmt.Errorf("schedule: that is more than %d years away", maxYears)
		}
		return t, nil
	}
	if macro, ok := macros[strings.ToLower(text)]; ok {
		text = macro
	}
	fields := strings.Fields(text)
	if len(fields) != 5 || !gronx.IsValid(text) {
		return t, fmt.Errorf("schedule: %.60q is not five cron fields (0 9 * * MON-FRI), a time (2030-01-31T09:00) or a delay (in 90m)", text)
	}
	t.cron, t.hourly = text, fields[1] == "*" || fields[1] == "*/1" || fields[1] == "0-23"
	if t.Next(now).IsZero() {
		return t, errors.New("schedule: no date matches that expression")
	}
	return t, nil
}

// parseOnce returns the one time that text names, or zero.
func (t Timetable) parseOnce(text string, now time.Time) time.Time {
	if delay, err := time.ParseDuration(strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(text), "in "), " ", "")); err == nil && delay > 0 {
		return now.Add(delay)
	}
	text = strings.ToUpper(strings.Replace(text, " ", "T", 1))
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.Parse(layout+"Z07:00", text); err == nil {
			return at
		}
		if wall, err := time.Parse(layout, text); err == nil {
			return t.instants(wall)[0]
		}
	}
	return time.Time{}
}

// Next returns the first time after a given one that a cron expression is due,
// or zero if there is none. The expression is matched against the wall clock,
// written as UTC, which has no gaps and no repeats.
func (t Timetable) Next(after time.Time) (next time.Time) {
	if t.cron == "" {
		return next
	}
	earlier, later := t.offsets(after)
	for wall := after.UTC().Add(min(earlier, later)); ; {
		tick, err := gronx.NextTickAfter(t.cron, wall.Truncate(time.Minute), false)
		if err != nil || !tick.After(wall) {
			return next
		}
		wall = tick
		for _, at := range t.instants(wall) {
			if at.After(after) && (next.IsZero() || at.Before(next)) {
				next = at
			}
		}
		// Around a change, a later reading of the clock can be an earlier instant.
		if earlier, later := t.offsets(next); !next.IsZero() && !wall.Add(-max(earlier, later)).Before(next) {
			return next
		}
	}
}

// instants returns when a reading of the wall clock is due. One that is skipped
// is due when it would have come, and one that is repeated the first time.
func (t Timetable) instants(wall time.Time) (found []time.Time) {
	before, after := t.offsets(wall)
	for _, offset := range []time.Duration{before, after} {
		if at := wall.Add(-offset); t.offset(at) == offset {
			found = append(found, at)
		}
	}
	if t.hourly {
		return found
	}
	return append(found, wall.Add(-before))[:1]
}

// offsets returns the zone's offsets on either side of any change near at.
func (t Timetable) offsets(at time.Time) (before, after time.Duration) {
	const near = 36 * time.Hour
	return t.offset(at.Add(-near)), t.offset(at.Add(near))
}

func (t Timetable) offset(at time.Time) time.Duration {
	_, seconds := at.In(t.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Zone returns the timezone that the timetable is read in.
func (t Timetable) Zone() *time.Location { return t.zone }
