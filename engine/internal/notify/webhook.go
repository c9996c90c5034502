package notify

import (
	"context"
	"errors"
	"time"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/internal/store"
)

// A webhook that fails is tried again after a quarter of its age, but no sooner than
// MinRetry and no later than MaxRetry. It is given up at the age of WebhookExpiry.
const (
	MinRetry      = 2 * time.Second
	MaxRetry      = time.Hour
	WebhookExpiry = 72 * time.Hour
)

// LogAttrs identifies w in the log, without its URL or its content.
func LogAttrs(w records.Webhook) []any {
	n := w.Notification
	return []any{"tenant", n.Tenant, "session", n.SessionID, "agent", n.Agent, "id", n.ID}
}

// sendWebhook sends n to its agent's webhook, if it has one, or leaves that to the sweep.
// With no generation, the current one says where.
func (nf *Sender) sendWebhook(ctx context.Context, n api.Notification, generation string, parked records.Write) error {
	if generation == "" {
		head, err := nf.Catalog.Head(ctx, n.Agent)
		if _, refused := errors.AsType[*api.Error](err); refused {
			return nil // a rejected message may name no agent, or anything
		} else if err != nil {
			return err
		}
		generation = head.ID
	}
	a, err := nf.Catalog.Load(ctx, n.Agent, generation)
	if err != nil || a.Webhook == nil {
		return err
	}
	w := records.Webhook{URL: a.Webhook.URL, BearerSecret: a.Webhook.BearerSecret, SigningSecret: a.Webhook.SigningSecret, Notification: n}
	if err := nf.PostWebhook(ctx, w); err == nil {
		return nil
	}
	now := time.Now()
	parked.Key.ID += "/webhook"
	parked.Value, parked.Due = records.DueTimer{Timer: records.Timer{Webhook: &w}, At: now}, now.Add(MinRetry)
	_, err = nf.DB.Put(ctx, parked, store.Any)
	return err
}

// PostWebhook posts w once, and logs a failure.
func (nf *Sender) PostWebhook(ctx context.Context, w records.Webhook) error {
	if nf.Webhook == nil {
		return errors.New("this function does not send webhooks")
	}
	body, err := codec.Marshal(w.Notification)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, SendTimeout)
	defer cancel()
	err = nf.Webhook(ctx, agent.HTTP{URL: w.URL, BearerSecret: w.BearerSecret, SigningSecret: w.SigningSecret}, w.Notification.ID, body)
	if err != nil {
		nf.Log.WarnContext(ctx, "a webhook failed", append(LogAttrs(w), "error", err)...)
	}
	return err
}
