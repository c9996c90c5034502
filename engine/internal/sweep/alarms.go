package sweep

import (
	"context"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/records"
)

// Alarm fires the timer that a message of the alarms queue names, if it is due.
func (sw *Sweeper) Alarm(ctx context.Context, body string) error {
	a, ok := records.ParseAlarm(body)
	if !ok {
		return check.Refuse(api.Invalid, api.CodeInvalidMessage, "not an alarm: it needs space and id")
	}
	return (&pass{Sweeper: sw, timedOut: map[string]bool{}}).fireOne(ctx, a.Key())
}

// PostWebhook posts the notification that a message of the webhooks queue names.
func (sw *Sweeper) PostWebhook(ctx context.Context, body string) error { return sw.Alarm(ctx, body) }
