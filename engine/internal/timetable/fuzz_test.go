package timetable

import (
	"strings"
	"testing"
	"time"
)

// An error names its field. A cron expression's times only go forwards, and do
// not depend on when it is asked.
func FuzzParse(f *testing.F) {
	zones := []string{"", "America/New_York", "Australia/Lord_Howe", "Pacific/Apia", "Mars/Olympus"}
	for i, text := range []string{
		"30 2 * * *", "*/20 1-3 * * SUN", "@monthly", "0 0 L * *", "0 0 * * 5#3", "0 0 15W * *", "0 0 31 2 *", "*/0 * * * *",
		"0-99999999999/7 * * * *", "in 90m", "in 2562047h", "2030-01-31 09:00", "9999-12-31T23:59-23:00", "",
	} {
		f.Add(text, uint8(i), uint32(1772935200)) // hours before New York's clocks change
	}
	f.Fuzz(func(t *testing.T, text string, zone uint8, seconds uint32) {
		now := time.Unix(int64(seconds), 0)
		table, err := Parse(text, zones[int(zone)%len(zones)], now)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "schedule: ") && !strings.HasPrefix(err.Error(), "timezone: ") {
				t.Error(err)
			}
			return
		}
		if !table.Once.IsZero() {
			if _, err := table.Once.MarshalJSON(); err != nil || table.Once.Before(now.Add(-time.Minute)) {
				t.Errorf("at %v it is due at %v: %v", now, table.Once, err)
			}
			return
		}
		for range 3 {
			next := table.Next(now)
			if next.IsZero() {
				return
			}
			if late := table.Next(next.Add(-time.Second)); !next.After(now) || !late.Equal(next) {
				t.Fatalf("after %v it is due at %v, but a second before that, at %v", now, next, late)
			}
			now = next
		}
	})
}
