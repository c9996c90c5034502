package pulse_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarry-run/tarry/internal/server/pulse"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

func TestBeatsAreWrittenAboutOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inmem.NewStore()
		sweeper, api := pulse.New(s), pulse.New(s)
		if status, err := api.Status(t.Context()); err != nil || !status.SweptAt.IsZero() {
			t.Fatalf("before any sweep: %+v, %v", status, err)
		}
		for _, age := range []time.Duration{0, 30 * time.Second, 0} {
			if err := sweeper.Beat(t.Context()); err != nil {
				t.Fatal(err)
			}
			if status, err := api.Status(t.Context()); err != nil || status.Time.Sub(status.SweptAt) != age {
				t.Errorf("got %+v, %v, want an age of %s", status, err, age)
			}
			time.Sleep(30 * time.Second)
		}
	})
}
