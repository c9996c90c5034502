package timetable

import (
	"strings"
	"testing"
	"time"
)

func TestWhenItIsDue(t *testing.T) {
	const layout = "2006-01-02T15:04" // in UTC
	for _, c := range []struct{ text, zone, from, want string }{
		{"30 2 * * *", "America/New_York", "2026-03-07T00:00", "2026-03-07T07:30 2026-03-08T07:30 2026-03-09T06:30"},
		{"30 1 * * *", "America/New_York", "2026-10-31T00:00", "2026-10-31T05:30 2026-11-01T05:30 2026-11-02T06:30"},
		{"*/30 * * * *", "America/New_York", "2026-11-01T05:00", "2026-11-01T05:30 2026-11-01T06:00 2026-11-01T06:30 2026-11-01T07:00"},
		{"*/30 * * * *", "America/New_York", "2026-03-08T06:00", "2026-03-08T06:30 2026-03-08T07:00 2026-03-08T07:30"},
		{"15 2 * * *", "Australia/Lord_Howe", "2026-10-03T00:00", "2026-10-03T15:45 2026-10-04T15:15"},
		{"@Daily", "America/Havana", "2026-03-07T12:00", "2026-03-08T05:00 2026-03-09T04:00"},
		{" 0  9 * * mon-fri\r\n", "", "2026-01-02T00:00", "2026-01-02T09:00 2026-01-05T09:00"},
		{"0 0 * * 7", "", "2026-01-02T00:00", "2026-01-04T00:00"},
		{"0 0 29 2 *", "", "2026-01-01T00:00", "2028-02-29T00:00 2032-02-29T00:00"},
		{"2026-07-01 09:00", "Europe/Paris", "2026-01-01T00:00", "2026-07-01T07:00"},
		{"2026-07-01T09:00:00+05:30", "Europe/Paris", "2026-01-01T00:00", "2026-07-01T03:30"},
		{"In 1h 30m", "", "2026-01-01T00:00", "2026-01-01T01:30"},
	} {
		at, _ := time.Parse(layout, c.from)
		table, err := Parse(c.text, c.zone, at)
		if err != nil {
			t.Fatal(err)
		}
		for want := range strings.FieldsSeq(c.want) {
			if at = table.Next(at); at.IsZero() {
				at = table.Once
			}
			if got := at.Format(layout); got != want {
				t.Errorf("%q in %s is due at %s, want %s", c.text, c.zone, got, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range [][3]string{
		{"", "", "five cron fields"},
		{"* * * * * *", "", "five cron fields"},
		{"61 * * * *", "", "five cron fields"},
		{"*/0 * * * *", "", "five cron fields"},
		{"0 0 30 2 *", "", "no date matches"},
		{"2020-01-01T00:00", "", "has passed"},
		{"@daily", "Mars/Olympus", "timezone:"},
		{"@daily", "Local", "timezone:"},
	} {
		if _, err := Parse(c[0], c[1], time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q in %q: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}
