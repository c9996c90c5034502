package question

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/deliver"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/internal/store"
)

var errNoCallback = check.Refuse(api.NotFound, api.CodeCallNotFound, "this callback URL is not that of any call")

// signingKey returns the deployment's key for callback tokens, which is made on
// first use. A token is derived when it is needed, so none is in a journal.
func (qm *Manager) signingKey(ctx context.Context) ([]byte, error) {
	for qm.callbackKey.Load() == nil {
		key, version, err := records.Get[[]byte](ctx, qm.DB, records.SigningKey)
		if err == nil && version == store.Absent {
			_, err = qm.DB.Put(ctx, records.Write{Key: records.SigningKey, Value: []byte(rand.Text())}, store.Absent)
		} else if err == nil {
			qm.callbackKey.Store(&key)
		}
		if err != nil {
			return nil, err
		}
	}
	return *qm.callbackKey.Load(), nil
}

// CallbackToken names one call, and cannot be made for another.
func (qm *Manager) CallbackToken(ctx context.Context, n journal.Name, call string) (string, error) {
	key, err := qm.signingKey(ctx)
	subject := base64.RawURLEncoding.EncodeToString([]byte(n.String() + " " + call))
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(subject))
	return subject + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18]), err
}

// Callback gives a remote call its result, on the authority of the token in the
// URL that the call was sent. The first result wins, and repeating it does no harm.
func (qm *Manager) Callback(ctx context.Context, token string, r api.ToolResult) error {
	subject, _, _ := strings.Cut(token, ".")
	text, _ := base64.RawURLEncoding.DecodeString(subject) // if it is not, it will not match
	name, call, _ := strings.Cut(string(text), " ")
	var n journal.Name
	if n.UnmarshalText([]byte(name)) != nil {
		return errNoCallback
	}
	want, err := qm.CallbackToken(ctx, n, call)
	if err != nil {
		return err
	}
	if !hmac.Equal([]byte(token), []byte(want)) {
		return errNoCallback
	}
	result, err := check.ToolResult(r)
	if err != nil {
		return err
	}
	// Only the same result is a repeat. Another finds the call closed.
	_, err = qm.Courier.Deliver(ctx, deliver.Input{To: n, ID: "callback/" + call + "/" + kernel.ResultDigest(result), Apply: func(d *journal.Draft) error {
		kernel.Expire(d)
		// The result may come before the tool's 202 has been recorded.
		c := d.Call(call)
		if c == nil || c.Attempts == 0 || c.Supplied != nil || c.Awaits != nil && c.Open() == nil {
			return check.Refuse(api.Conflict, api.CodeAlreadyAnswered, "call %s already has its result, or was given up on", call)
		}
		rules, err := qm.Catalog.Rules(ctx, d.State)
		if err == nil {
			kernel.Supply(d, rules, call, result, "")
		}
		return err
	}})
	if errors.Is(err, deliver.ErrDeleted) {
		return errNoCallback
	}
	return err
}
