package connection_test

import (
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/remote/connection"
)

const secret = "s3cret/Token+of=theCRM"

type fetch func(engine.FetchRequest) (engine.FetchResponse, error)

// connect returns a connection to /api on a loopback server.
func connect(t *testing.T, serve http.HandlerFunc) fetch {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	client := connection.New(func(context.Context, string) (string, error) { return secret + "\n", nil })
	return func(r engine.FetchRequest) (engine.FetchResponse, error) {
		return client.Fetch(t.Context(), agent.HTTP{URL: server.URL + "/api", BearerSecret: "CRM_KEY"}, r)
	}
}

func TestARequestArrivesWithTheCredential(t *testing.T) {
	resp, err := connect(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintln(w, r.Method, r.URL, r.Header.Get("Authorization") == "Bearer "+secret, r.Header.Get("Idempotency-Key"), r.Header.Get("X-Mine"), string(body))
	})(engine.FetchRequest{Method: "POST", Path: "a%2Fb/c d?q=../x y#top", Key: "k", Headers: map[string]string{"x-mine": "1"}, Body: []byte("hi\xff")})
	if want := "POST /api/a%2Fb/c%20d?q=../x%20y true k 1 hi\xff\n"; err != nil || resp.Status != 201 || string(resp.Body) != want {
		t.Errorf("got %d %q, %v; want %q", resp.Status, resp.Body, err, want)
	}
}

func TestOnlyTheBaseURLIsReached(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the other server got %s", r.URL) }))
	defer other.Close()
	host := other.Listener.Addr().String()
	send := connect(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(path.Clean(r.URL.Path)+"/", "/api/") {
			t.Errorf("%s is outside the base", r.URL)
		}
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	})
	for _, target := range []string{"", "/", "?x", "-admin", "@" + host, "/a..b", "/50%25"} {
		if resp, err := send(engine.FetchRequest{Path: target}); err != nil || resp.Status != http.StatusTemporaryRedirect {
			t.Errorf("%q: got %d, %v", target, resp.Status, err)
		}
	}
	for _, target := range []string{
		other.URL, "//" + host, "..", "/../x", "/a/../../x", "/%2e%2E/x", "/..%2fx", "/%252e%252e/x", `/..\x`, "/..;/x", "/.\t./x",
		"/%c0%ae%c0%ae/x", "/%u002e%u002e/x", "/．．/x", "/..%00/x", "/x\r\nHost: " + host, "/%25252525252e./x",
	} {
		if _, err := send(engine.FetchRequest{Path: target}); err == nil || !strings.HasPrefix(err.Error(), "path:") {
			t.Errorf("%q: got %v", target, err)
		}
	}
	for _, name := range []string{"Host", "AUTHORIZATION", "Range", "Accept-Encoding", "X-Original-URL", "X_Forwarded_Host", "a\r\nb"} {
		if _, err := send(engine.FetchRequest{Headers: map[string]string{name: host}}); err == nil {
			t.Errorf("the header %q was sent", name)
		}
	}
}

func TestAnEchoedCredentialIsRemoved(t *testing.T) {
	encode := func(before string) string { return base64.StdEncoding.EncodeToString([]byte(before + secret + "!")) }
	echoes := []string{
		secret, strings.ToUpper(secret), url.QueryEscape(url.QueryEscape(secret)), fmt.Sprintf("%x", secret),
		strings.NewReplacer("/", `\/`, "+", `\u002B`, "=", "&#61;").Replace(secret), encode(""), encode("a"), encode("Bearer  "),
	}
	resp, err := connect(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		w.Header().Set("Set-Cookie", "session=1")
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		fmt.Fprint(zipped, strings.Join(echoes, "\n"))
		_ = zipped.Close()
	})(engine.FetchRequest{})
	if err != nil || strings.Count(string(resp.Body), "[redacted]") != len(echoes) || resp.Headers["x-echo"] != "Bearer [redacted]" || resp.Headers["set-cookie"] != "" {
		t.Errorf("got %q with %v, %v", resp.Body, resp.Headers, err)
	}
}

func TestAResponseThatCannotBeCheckedIsAnError(t *testing.T) {
	for want, serve := range map[string]http.HandlerFunc{
		"4 MiB": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 4<<20+1)) },
		"Content-Encoding": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "br")
			fmt.Fprint(w, "x")
		},
		"[redacted]": func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, secret+"\r\n\r\n")
			_ = conn.Close()
		},
	} {
		if _, err := connect(t, serve)(engine.FetchRequest{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
