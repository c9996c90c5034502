package httpapi_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/internal/server/apikey"
	"github.com/tarry-run/tarry/internal/server/httpapi"
	"github.com/tarry-run/tarry/internal/store"
)

func TestBypassNeedsAdmin(t *testing.T) {
	a := start(t, false)
	const bypass = `POST /v1/sessions {"agent":"support","permission_mode":"bypass"}`
	a.as("acme", apikey.Turns).want(bypass, 403, "admin")
	a.as("acme", apikey.Admin).want(bypass, 201)
}

func TestOthersFindNothing(t *testing.T) {
	a := start(t, false)
	owner := a.as("acme", apikey.Admin)
	approval := owner.askRefund()
	child := owner.child()
	for _, other := range []struct {
		api
		query string
	}{
		{a.as("globex", apikey.Admin), ""},
		{a.as("acme", apikey.Admin, "billing"), ""},
		{owner, "?user=u2"},
	} {
		for _, session := range []string{"/v1/sessions/s", child} {
			for _, path := range []string{"", "/turns", "/turns/t1", "/messages", "/events", "/ledger", "/children"} {
				other.want("GET "+session+path+other.query, 404, "session_not_found")
			}
			other.want("POST "+session+"/turns"+other.query+` {"input":"x"}`, 404)
			other.want("POST "+session+"/tool-results"+other.query+` {"call_id":"c","content":"x"}`, 404, "session_not_found")
			other.want("POST "+session+"/cancel"+other.query, 404)
			other.want("DELETE "+session+other.query, 404)
		}
		other.want("GET "+approval+other.query, 404, "approval_not_found")
		other.want("POST "+approval+other.query+` {"decision":"approve"}`, 404)
		other.want("GET /v1/sessions"+other.query, 200, `"data":[]`)
		other.want("GET /v1/approvals"+other.query, 200, `"data":[]`)
	}
	// A child belongs to its root's agent and user, whatever its own agent is.
	a.as("acme", apikey.Read, "support").want("GET "+child+"?user=u1", 200, `"agent":"billing"`, `"user":"u1"`)
	billing := a.as("acme", apikey.Admin, "billing")
	billing.want("GET /v1/agents", 200, `"name":"billing"`)
	a.as("acme", apikey.Admin, "sales").want("GET /v1/agents", 200, `"data":[]`)
	billing.want("PUT /v1/agents/support "+greeter, 403, "agent_not_allowed")
	owner.want("POST "+approval+`?user=u1 {"decision":"deny"}`, 200, `"status":"denied"`, `"decided_by_key":`)
}

func TestAnOpenAPIRefusesOtherSites(t *testing.T) {
	a := start(t, true)
	a.with("Origin", "http://localhost").want("GET /v1/sessions", 200)
	a.with("Origin", "http://example.test").want("GET /v1/sessions", 403, "foreign_origin")
	a.with("Origin", "null").want(`POST /v1/sessions {"agent":"support"}`, 403, "foreign_origin")
	a.with("Origin", "http://localhost:3000").want("GET /v1/sessions", 403, "foreign_origin", "TARRY_CORS_ORIGINS")
	for _, a.host = range []string{"example.test", "localhost.example.test", "127.0.0.1.example.test:8787"} {
		a.want("GET /v1/sessions", 403, "foreign_host")
		a.want("GET /", 403, "foreign_host")
	}
	for _, a.host = range []string{"LOCALHOST:8787", "127.0.0.1:8787", "[::1]:8787"} {
		a.want("GET /", 200, "<title>")
	}
}

func TestListedSitesMayCall(t *testing.T) {
	t.Setenv("TARRY_CORS_ORIGINS", " HTTPS://App.Example.test:443/, http://localhost:3000,")
	a := start(t, true)
	a.handler = a.stack.Handler()
	for _, origin := range []string{"https://app.example.test", "http://localhost:3000"} {
		page := a.with("Origin", origin)
		preflight := page.with("Access-Control-Request-Method", "POST").want("OPTIONS /v1/agents/support/ai-sdk", 204).Header()
		if !strings.Contains(preflight.Get("Access-Control-Allow-Headers"), "Authorization") {
			t.Errorf("the preflight got %v", preflight)
		}
		for _, header := range []http.Header{preflight, page.want("GET /v1/sessions", 200).Header(), page.want("GET /v1/sessions/x", 404).Header()} {
			if header.Get("Access-Control-Allow-Origin") != origin || !slices.Contains(header["Vary"], "Origin") {
				t.Errorf("%s got %v", origin, header)
			}
		}
	}
	stranger := a.with("Origin", "http://app.example.test").with("Access-Control-Request-Method", "POST")
	if header := stranger.want("OPTIONS /v1/sessions", 403, "foreign_origin").Header(); header.Get("Access-Control-Allow-Origin") != "" {
		t.Errorf("a stranger got %v", header)
	}
	for _, list := range []string{"*", "app.example.test", "https://*.example.test", "https://example.test/app", "null"} {
		if _, err := httpapi.ParseOrigins(list); err == nil || !strings.Contains(err.Error(), list) {
			t.Errorf("%s gave %v", list, err)
		}
	}
}

type brokenStore struct{ store.Store }

func (brokenStore) Get(context.Context, store.Key) (store.Record, error) {
	return store.Record{}, errors.New("table private-name is down")
}

func TestAFailureIsLoggedAndNotShown(t *testing.T) {
	var log strings.Builder
	handler := httpapi.New(httpapi.Config{Keys: apikey.New(brokenStore{}), Logger: slog.New(slog.NewTextHandler(&log, nil))})
	a := api{t: t, handler: handler, header: http.Header{}}.with("Authorization", "Bearer tarry_aaaaaaaaaaaa_"+strings.Repeat("A", 26))
	w := a.want("GET /v1/sessions", 503, "unavailable")
	if strings.Contains(w.Body.String(), "private-name") || !strings.Contains(log.String(), "private-name") || w.Header().Get("Retry-After") == "" {
		t.Errorf("answered %v %s, and logged %s", w.Header(), w.Body, &log)
	}
}
