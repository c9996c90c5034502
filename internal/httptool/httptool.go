// Package httptool runs the tools that agent.yaml declares with "http".
package httptool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/tool"
)

// Client posts calls to http tools. It is safe for many goroutines.
type Client struct {
	secret func(ctx context.Context, name string) (string, error)
	// Calls go straight to a transport, which follows no redirect.
	pooled, fresh *http.Transport
}

// New returns a Client that looks bearer secrets up with secret.
func New(secret func(ctx context.Context, name string) (string, error)) *Client {
	pooled := http.DefaultTransport.(*http.Transport).Clone()
	fresh := pooled.Clone()
	fresh.DisableKeepAlives = true
	return &Client{secret: secret, pooled: pooled, fresh: fresh}
}

// Run posts one call and returns the tool's answer, which is an error result
// unless its status is 2xx. It sends a call that is not idempotent at most once.
// An error wraps tool.ErrOutcomeUnknown if the tool may have received the call.
func (c *Client) Run(ctx context.Context, t *agent.Tool, call tool.Call) (tool.Result, error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	bearer, err := c.bearer(ctx, t.HTTP.BearerSecret)
	if err != nil {
		return tool.Result{}, fmt.Errorf("%s was not called: %w", t.Name, err)
	}
	req, err := request(httptrace.WithClientTrace(ctx, trace), t.HTTP.URL, bearer, call)
	if err != nil {
		return tool.Result{}, fmt.Errorf("%s was not called: %w", t.Name, err)
	}
	hidden := secretsOf(bearer, req.URL)
	answer, err := c.send(req, t.Idempotent, hidden)
	if err == nil {
		return answer, nil
	}
	// The cause is flattened to text, as it can quote what the server sent.
	cause := errors.New(hidden.redact(err.Error()))
	if ctx.Err() != nil {
		cause = ctx.Err()
	}
	if connected.Load() {
		return tool.Result{}, fmt.Errorf("no whole answer from %s (%w): %w", t.Name, cause, tool.ErrOutcomeUnknown)
	}
	return tool.Result{}, fmt.Errorf("%s was not called: %w", t.Name, cause)
}

func (c *Client) bearer(ctx context.Context, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	value, err := c.secret(ctx, name)
	if err != nil {
		return "", fmt.Errorf("read the secret %s: %w", name, err)
	}
	if value = strings.TrimSpace(value); value == "" {
		return "", fmt.Errorf("the secret %s is empty", name)
	}
	return value, nil
}

func request(ctx context.Context, address, bearer string, call tool.Call) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(call.Input))
	if err != nil {
		return nil, errors.New("its URL is not valid") // err quotes the URL
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "tarry")
	if bearer != "" {
		req.Header.Set("Authorization", "Bearer "+bearer)
	}
	for name, value := range map[string]string{
		"Idempotency-Key": call.ID,
		"Tarry-Call":      call.ID,
		"Tarry-Tenant":    call.Tenant,
		"Tarry-User":      call.User,
		"Tarry-Session":   call.Session,
		"Tarry-Approval":  call.Approval,
	} {
		if value != "" {
			req.Header.Set(name, headerText(value))
		}
	}
	return req, nil
}

// headerText percent-encodes what a header cannot carry unchanged, and % itself,
// so that two different values never arrive as one.
func headerText(value string) string {
	var out []byte
	for i, b := range []byte(value) {
		outerSpace := b == ' ' && (i == 0 || i == len(value)-1)
		if b < ' ' || b > '~' || b == '%' || outerSpace {
			out = fmt.Appendf(out, "%%%02X", b)
		} else {
			out = append(out, b)
		}
	}
	return string(out)
}

func (c *Client) send(req *http.Request, idempotent bool, hidden secrets) (tool.Result, error) {
	transport := c.pooled
	if !idempotent {
		// net/http takes an Idempotency-Key as leave to send a request again when
		// a reused connection breaks, if it can get the body again. It gets
		// neither. A new connection also cannot have died while idle, which
		// would leave the outcome unknown for no good reason.
		transport, req.GetBody = c.fresh, nil
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return tool.Result{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode == http.StatusSwitchingProtocols {
		return result(resp.StatusCode, nil, hidden), nil // its body would ignore the deadline
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, tool.MaxResult+1))
	if err != nil {
		return tool.Result{}, fmt.Errorf("status %d, then %w", resp.StatusCode, err)
	}
	return result(resp.StatusCode, body, hidden), nil
}

var cutNote = fmt.Sprintf("\n[The rest was cut: the answer is over the limit of %d MiB.]", tool.MaxResult>>20)

func result(status int, body []byte, hidden secrets) tool.Result {
	text := strings.TrimPrefix(strings.ToValidUTF8(hidden.redact(string(body)), "\ufffd"), "\ufeff")
	failed := status/100 != 2
	if failed {
		heading := fmt.Sprintf("HTTP %d %s", status, http.StatusText(status))
		if status/100 == 3 {
			heading += " (redirects are not followed)"
		}
		text = strings.TrimSpace(strings.TrimSpace(heading) + "\n" + text)
	}
	if len(body) > tool.MaxResult || len(text) > tool.MaxResult {
		// Reading may have stopped inside a secret, so the tail goes too.
		end := min(max(len(text)-hidden.longest(), 0), tool.MaxResult-len(cutNote))
		text = strings.ToValidUTF8(text[:end], "") + cutNote
	}
	return tool.Result{Content: text, IsError: failed}
}
