package e2e_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tarry-run/tarry/engine"
)

const (
	bearerKey  = "a-bearer-for-tests"
	signingKey = "whsec_YSBzaWduaW5nIGtleSBmb3IgdGVzdHMh"
)

// A local deployment's secrets are its environment.
func init() {
	_, _ = os.Setenv("E2E_BEARER_KEY", bearerKey), os.Setenv("E2E_SIGNING_KEY", signingKey) // the names are valid
}

func verifySignature(r toolRequest) error {
	verifier, err := standardwebhooks.NewWebhook(signingKey)
	if err != nil {
		return err
	}
	return verifier.Verify([]byte(r.body), r.header)
}

// signedHeaders and verifyCall follow docs/tools.md, and share no code with Tarry.
var signedHeaders = []string{"Idempotency-Key", "Tarry-Call", "Tarry-Tool", "Tarry-Tenant", "Tarry-User", "Tarry-Session", "Tarry-Approval", "Tarry-Callback"}

func verifyCall(r toolRequest) error {
	var values []string
	for _, name := range signedHeaders {
		values = append(values, r.header.Get(name))
	}
	if !strings.HasSuffix(r.header.Get("Webhook-Id"), fmt.Sprintf("_%x", sha256.Sum256([]byte(strings.Join(values, "\n"))))) {
		return errors.New("the headers are not those that were signed")
	}
	return verifySignature(r)
}

func TestAToolVerifiesACallAndItsHeaders(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(`{model: {provider: fake}, tools: [{name: refund, http: {url: $TOOLS/refund, signing_secret: E2E_SIGNING_KEY}}]}`)
		w.model.play(calls(call("refund", `{"note":"<é>"}`)), says("done"))
		request := turnRequest("", "go")
		request.User = "Zoë"
		turn, err := w.api.Send(w.ctx, "s", request)
		w.ok(err)
		w.decide(w.pending("s", 1)[0], approve)
		w.answer(turn)

		got := w.tools.calls("refund")[0]
		w.ok(verifyCall(got))
		equal(w, "another body passes", verifyCall(toolRequest{got.header, "{}"}) == nil, false)
		for _, name := range signedHeaders {
			changed := got.header.Clone()
			changed.Del(name)
			equal(w, "it passes without "+name, verifyCall(toolRequest{changed, got.body}) == nil, false)
		}
		for name := range got.header {
			if strings.HasPrefix(name, "Tarry-") {
				w.contains(strings.Join(signedHeaders, " "), name)
			}
		}
	}, withPublicURL)
}

const webhookAgent = `
model: {provider: fake}
tools: [{name: refund, http: {url: $TOOLS/refund}}]
webhook: {url: $TOOLS/events, signing_secret: E2E_SIGNING_KEY, bearer_secret: E2E_BEARER_KEY}`

func TestAWebhookGetsWhatTheQueueDoesSigned(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(webhookAgent)
		w.model.play(calls(call("refund", "{}")), says("done"))
		turn := w.send("s", "go")
		w.decide(w.pending("s", 1)[0], approve)
		w.answer(turn)
		for _, kind := range []string{"approval.requested", "approval.resolved", "turn.completed"} {
			want := w.notified(kind)
			var got toolRequest
			w.eventually("the webhook for "+kind, func() bool {
				for _, got = range w.tools.calls("events") {
					if got.header.Get("Webhook-Id") == want.ID {
						return true
					}
				}
				return false
			})
			w.ok(verifySignature(got))
			equal(w, "its body", decode[engine.Notification](w, got.body), want)
			equal(w, "its bearer", got.header.Get("Authorization"), "Bearer "+bearerKey)
		}
	})
}

func TestAFailedWebhookIsSentAgainAfterARestart(t *testing.T) {
	scenario(t, func(w *world) {
		var mended, delivered atomic.Bool
		w.tools.handle("events", func(out http.ResponseWriter, _ *http.Request) {
			if mended.Load() {
				delivered.Store(true)
			} else {
				out.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		w.push(webhookAgent)
		w.model.play(says("done"))
		equal(w, "answer", w.ask("s", "go"), "done")
		w.awaitCalls("events", 1)
		w.stop()
		mended.Store(true)
		w.start()
		w.eventually("the webhook to be delivered", delivered.Load)

		id := w.notified("turn.completed").ID
		for _, try := range w.tools.calls("events") {
			w.ok(verifySignature(try))
			equal(w, "its id", try.header.Get("Webhook-Id"), id)
			equal(w, "its body", try.body, w.tools.calls("events")[0].body)
		}
	})
}
