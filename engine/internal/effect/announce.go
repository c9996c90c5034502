package effect

import (
	"context"
	"time"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/records"
)

// patience is how long a notification may keep the questions behind it unlisted.
const patience = 500 * time.Millisecond

// announce sends the notification of the event numbered seq. If that is slow, the
// questions of later effects are listed meanwhile, so that people can answer them.
func (ex *Executor) announce(ctx context.Context, s *journal.State, seq uint64, n api.Notification) error {
	listed := make(chan struct{})
	ahead := time.AfterFunc(patience, func() {
		defer close(listed)
		for _, f := range s.Effects {
			if f.Seq > seq && f.Publish != nil {
				// Its own effect lists it again, and reports a failure.
				_ = ex.Questions.Project(ctx, records.Question{Root: s.Session, Branch: s.Name.Branch, Question: f.Publish})
			}
		}
	})
	err := ex.Notifier.Event(ctx, s, seq, n)
	if !ahead.Stop() {
		<-listed
	}
	return err
}
