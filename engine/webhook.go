package engine

import (
	"context"
	"errors"
	"time"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/internal/store"
)

// A webhook that fails is tried again after a quarter of its age, within these bounds.
const (
	minRetry      = 2 * time.Second
	maxRetry      = time.Hour
	webhookExpiry = 72 * time.Hour
)

// webhook is a notification on its way to an agent's webhook.
type webhook struct {
	URL           string       `json:"url"`
	BearerSecret  string       `json:"bearer_secret,omitempty"`
	SigningSecret string       `json:"signing_secret,omitempty"`
	Notification  Notification `json:"notification"`
}

func logAttrs(w webhook) []any {
	n := w.Notification
	return []any{"tenant", n.Tenant, "session", n.SessionID, "agent", n.Agent, "id", n.ID}
}

// hook sends n to its agent's webhook, if it has one, or leaves that to the sweep.
// With no generation, the current one says where.
func (nf *notifier) hook(ctx context.Context, n Notification, generation string, parked write) error {
	if generation == "" {
		head, err := nf.catalog.head(ctx, n.Agent)
		if _, refused := errors.AsType[*Error](err); refused {
			return nil // a rejected message may name no agent, or anything
		} else if err != nil {
			return err
		}
		generation = head.ID
	}
	a, err := nf.catalog.generation(ctx, n.Agent, generation)
	if err != nil || a.Webhook == nil {
		return err
	}
	w := webhook{URL: a.Webhook.URL, BearerSecret: a.Webhook.BearerSecret, SigningSecret: a.Webhook.SigningSecret, Notification: n}
	if nf.postWebhook(ctx, w) == nil {
		return nil
	}
	now := time.Now()
	parked.key.ID += "/webhook"
	parked.value, parked.due = dueChore{chore: chore{Webhook: &w}, At: now}, now.Add(minRetry)
	_, err = nf.db.put(ctx, parked, store.Any)
	return err
}

func (nf *notifier) postWebhook(ctx context.Context, w webhook) error {
	if nf.webhook == nil {
		return errors.New("this function does not send webhooks")
	}
	body, err := codec.Marshal(w.Notification)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err = nf.webhook(ctx, agent.HTTP{URL: w.URL, BearerSecret: w.BearerSecret, SigningSecret: w.SigningSecret}, w.Notification.ID, body)
	if err != nil {
		nf.log.WarnContext(ctx, "a webhook failed", append(logAttrs(w), "error", err)...)
	}
	return err
}

// retryWebhook tries again, and sets the next try itself, as a failing receiver
// is no failure of the sweep's. One that has not answered in this sweep is left
// alone for the rest of it.
func (p *pass) retryWebhook(ctx context.Context, r store.Record, c dueChore) error {
	w, age := *c.Webhook, time.Since(c.At)
	if !p.silent[w.URL] {
		err := p.notifier.postWebhook(ctx, w)
		if err == nil {
			return nil
		}
		p.silent[w.URL] = errors.Is(err, context.DeadlineExceeded)
		if age > webhookExpiry {
			p.log.ErrorContext(ctx, "gave up on a webhook", logAttrs(w)...)
			return nil
		}
	}
	return p.postpone(ctx, r, min(max(age/4, minRetry), maxRetry))
}
