package httptool_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/remote/httptool"
)

const shopKey = "s3cr3t/key+<1>"

var refund = tool.Call{ID: "call_1", Name: "refund", Input: json.RawMessage(`{"order":"17"}`), Tenant: "acme", Session: "s1"}

func newClient() *httptool.Client {
	return httptool.New(func(_ context.Context, name string) (string, error) {
		if name != "SHOP_KEY" {
			return "", errors.New("not set")
		}
		return shopKey + "\n", nil
	})
}

func serve(t *testing.T, handler http.HandlerFunc) *agent.Tool {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &agent.Tool{Name: "refund", HTTP: &agent.HTTP{URL: server.URL, BearerSecret: "SHOP_KEY"}}
}

func mustRun(t *testing.T, target *agent.Tool, call tool.Call) tool.Result {
	t.Helper()
	result, err := newClient().Run(t.Context(), target, call)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// hangUp writes raw bytes in place of an answer, and closes the connection.
func hangUp(w http.ResponseWriter, r *http.Request, raw string) {
	_, _ = io.Copy(io.Discard, r.Body)
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_, _ = io.WriteString(conn, raw)
		_ = conn.Close()
	}
}

func TestAToolGetsTheArgumentsAndWhoIsCalling(t *testing.T) {
	headers := make(chan http.Header, 1)
	target := serve(t, func(w http.ResponseWriter, r *http.Request) {
		headers <- r.Header
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, "%s %s", r.Method, body)
	})
	call := refund
	call.User, call.Approval = " Zoë 100%\r\nTarry-Tenant: other", "apr_1"
	if got := mustRun(t, target, call); got != (tool.Result{Content: `POST {"order":"17"}`}) {
		t.Errorf("result = %+v", got)
	}
	got := <-headers
	for name, want := range map[string]string{
		"Authorization": "Bearer " + shopKey, "Content-Type": "application/json",
		"Idempotency-Key": "call_1", "Tarry-Call": "call_1", "Tarry-Tenant": "acme", "Tarry-Session": "s1",
		"Tarry-Approval": "apr_1", "Tarry-User": "%20Zo%C3%AB 100%25%0D%0ATarry-Tenant: other",
	} {
		if values := got.Values(name); len(values) != 1 || values[0] != want {
			t.Errorf("%s = %q, want %q", name, values, want)
		}
	}
}

func TestOnlyAnIdempotentCallIsSentAgainWhenTheConnectionBreaks(t *testing.T) {
	for idempotent, want := range map[bool]int32{false: 1, true: 2} {
		var received atomic.Int32
		target := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Idempotency-Key") == refund.ID {
				received.Add(1)
				hangUp(w, r, "")
			}
		})
		target.Idempotent = idempotent
		client, earlier := newClient(), refund
		earlier.ID = "call_0" // leaves a connection to reuse
		if _, err := client.Run(t.Context(), target, earlier); err != nil {
			t.Fatal(err)
		}
		_, err := client.Run(t.Context(), target, refund)
		if !errors.Is(err, tool.ErrOutcomeUnknown) || received.Load() != want {
			t.Errorf("idempotent %v: received %d times, want %d; error %v", idempotent, received.Load(), want, err)
		}
	}
}

func TestAStatusOutside2xxIsReportedAsAFailure(t *testing.T) {
	for status, want := range map[int]string{
		200: "body\ufffd",
		201: "body\ufffd",
		204: "",
		307: "307, 7s, HTTP 307 Temporary Redirect (redirects are not followed): body\ufffd",
		404: "404, 7s, HTTP 404 Not Found: body\ufffd",
		524: "524, 7s, HTTP 524: body\ufffd",
	} {
		var received atomic.Int32
		target := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			received.Add(1)
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "\ufeffbody\xff")
		})
		result, err := newClient().Run(t.Context(), target, refund)
		got := result.Content
		if f, ok := errors.AsType[*tool.Failure](err); ok {
			got = fmt.Sprintf("%d, %s, %v: %s", f.Status, f.RetryAfter, f, f.Body)
		}
		if got != want || received.Load() != 1 {
			t.Errorf("status %d: %+v after %d requests", status, got, received.Load())
		}
	}
}

func TestAFailureBeforeSendingIsKnownToHaveDoneNothing(t *testing.T) {
	never := func(http.ResponseWriter, *http.Request) { t.Error("the tool was called") }
	untrusted := httptest.NewTLSServer(http.HandlerFunc(never))
	defer untrusted.Close()
	missingSecret := serve(t, never).HTTP
	missingSecret.BearerSecret = "OTHER_KEY"
	stopped := httptest.NewServer(http.HandlerFunc(never))
	stopped.Close()

	for cause, where := range map[string]*agent.HTTP{
		"refused":     {URL: stopped.URL + "/refund?key=hush"},
		"certificate": {URL: untrusted.URL + "/refund?key=hush"},
		"OTHER_KEY":   missingSecret,
	} {
		_, err := newClient().Run(t.Context(), &agent.Tool{Name: "refund", HTTP: where}, refund)
		if text := fmt.Sprint(err); errors.Is(err, tool.ErrOutcomeUnknown) || !strings.Contains(text, cause) || strings.Contains(text, "hush") {
			t.Errorf("%s: %v", cause, err)
		}
	}
}

func TestGivingUpOnACallLeavesItsOutcomeUnknown(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	target := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	})
	if _, err := newClient().Run(ctx, target, refund); !errors.Is(err, tool.ErrOutcomeUnknown) || !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
}

func TestABrokenAnswerLeavesTheOutcomeUnknown(t *testing.T) {
	for _, raw := range []string{"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhalf", shopKey + "\r\n\r\n"} {
		target := serve(t, func(w http.ResponseWriter, r *http.Request) { hangUp(w, r, raw) })
		_, err := newClient().Run(t.Context(), target, refund)
		if !errors.Is(err, tool.ErrOutcomeUnknown) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%q: %v", raw, err)
		}
	}
}

func TestEchoedSecretsAreHidden(t *testing.T) {
	target := serve(t, func(w http.ResponseWriter, r *http.Request) {
		auth := r.Header.Get("Authorization")
		_, _ = fmt.Fprintln(w, "version 1", auth, url.QueryEscape(auth), r.URL)
		_, _ = fmt.Fprintln(w, url.QueryEscape(r.Header.Get("Tarry-Callback")))
		_ = json.NewEncoder(w).Encode([]any{r.Header, r.URL.String(), r.URL.Query()})
	})
	target.HTTP.URL += "/refund?v=1&code=hush%2Fhush-hush"
	target.HTTP.SigningSecret = "SHOP_KEY"
	call := refund
	call.Callback = "https://tarry.test/v1/callbacks/hush.token"
	got := mustRun(t, target, call).Content
	if strings.Contains(got, "s3cr3t") || strings.Contains(got, "v1,") || strings.Contains(got, "hush") || !strings.HasPrefix(got, "version 1 Bearer [redacted]") {
		t.Errorf("content = %s", got)
	}
}

func TestALongAnswerIsKeptWholeUpToTheLimitAndThenCut(t *testing.T) {
	answer := func(body string) string {
		return mustRun(t, serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }), refund).Content
	}
	whole := strings.Repeat("é", tool.MaxResult/2)
	if answer(whole) != whole {
		t.Error("an answer at the limit was changed")
	}
	// Redaction shortens the start, and reading stops inside the last secret.
	start := strings.Repeat(shopKey, 100)
	got := answer(start + whole[len(start)+8:] + shopKey)
	if len(got) > tool.MaxResult || !utf8.ValidString(got) || !strings.HasSuffix(got, "limit of 16 MiB.]") || strings.Contains(got, "s3cr3t") {
		t.Errorf("%d bytes, ending %q", len(got), got[len(got)-100:])
	}
}
