package sweep

import (
	"context"
	"errors"
	"time"

	"github.com/tarry-run/tarry/engine/internal/notify"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/internal/store"
)

// retryWebhook tries again, and sets the next try itself, as a failing receiver
// is no failure of the sweep's. One that has not answered in this sweep is left
// alone for the rest of it.
func (p *pass) retryWebhook(ctx context.Context, r store.Record, t records.DueTimer) error {
	w, age := *t.Webhook, time.Since(t.At)
	if !p.timedOut[w.URL] {
		err := p.Notifier.PostWebhook(ctx, w)
		if err == nil {
			return nil
		}
		p.timedOut[w.URL] = errors.Is(err, context.DeadlineExceeded)
		if age > notify.WebhookExpiry {
			p.Log.ErrorContext(ctx, "gave up on a webhook", notify.LogAttrs(w)...)
			return nil
		}
	}
	return p.postpone(ctx, r, min(max(age/4, notify.MinRetry), notify.MaxRetry))
}
