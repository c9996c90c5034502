package httpapi_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine/store"
	"github.com/tarry-run/tarry/internal/apikey"
	"github.com/tarry-run/tarry/internal/httpapi"
)

// scopes has every route that needs a key.
var scopes = map[string]apikey.Scope{
	"POST /v1/sessions":                            apikey.Turns,
	"GET /v1/sessions":                             apikey.Read,
	"GET /v1/sessions/{id}":                        apikey.Read,
	"DELETE /v1/sessions/{id}":                     apikey.Turns,
	"POST /v1/sessions/{id}/turns":                 apikey.Turns,
	"GET /v1/sessions/{id}/turns":                  apikey.Read,
	"GET /v1/sessions/{id}/turns/{turn}":           apikey.Read,
	"POST /v1/sessions/{id}/cancel":                apikey.Turns,
	"GET /v1/sessions/{id}/messages":               apikey.Read,
	"GET /v1/sessions/{id}/events":                 apikey.Read,
	"GET /v1/sessions/{id}/ledger":                 apikey.Read,
	"GET /v1/sessions/{id}/children":               apikey.Read,
	"POST /v1/sessions/{id}/tool-results":          apikey.Turns,
	"GET /v1/sessions/{id}/branches":               apikey.Read,
	"POST /v1/sessions/{id}/branches":              apikey.Turns,
	"POST /v1/sessions/{id}/branches/{name}/merge": apikey.Turns,
	"GET /v1/schedules":                            apikey.Read,
	"GET /v1/sessions/{id}/schedules":              apikey.Read,
	"DELETE /v1/sessions/{id}/schedules/{name}":    apikey.Turns,
	"GET /v1/approvals":                            apikey.Read,
	"GET /v1/approvals/{id}":                       apikey.Read,
	"POST /v1/approvals/{id}":                      apikey.Approve,
	"GET /v1/agents":                               apikey.Admin,
	"GET /v1/agents/{agent}":                       apikey.Admin,
	"PUT /v1/agents/{agent}":                       apikey.Admin,
	"GET /v1/agents/{agent}/generations":           apikey.Admin,
	"POST /v1/agents/{agent}/ai-sdk":               apikey.Turns,
	"GET /v1/agents/{agent}/ai-sdk/{id}/stream":    apikey.Read,
	"POST /v1/agents/{agent}/revert":               apikey.Admin,
}

func TestEveryRouteNeedsItsScope(t *testing.T) {
	a := start(t, false)
	a.want("GET /healthz", 200, "ok")
	for have, allowed := range map[apikey.Scope][]apikey.Scope{
		apikey.Read:    {apikey.Read},
		apikey.Turns:   {apikey.Read, apikey.Turns},
		apikey.Approve: {apikey.Read, apikey.Approve},
		apikey.Admin:   {apikey.Read, apikey.Turns, apikey.Approve, apikey.Admin},
	} {
		caller := a.as("acme", have)
		for route, need := range scopes {
			request := strings.NewReplacer("{", "", "}", "").Replace(route)
			a.want(request, 401, "missing_key")
			a.with("Authorization", "Bearer wrong").want(request, 401, "invalid_key")
			if !slices.Contains(allowed, need) {
				caller.want(request, 403, "missing_scope")
			} else if w := caller.do(request); !slices.Contains([]int{200, 204, 400, 404}, w.Code) {
				t.Errorf("%s with %s: %s", request, have, w.Body)
			}
		}
	}
	const bypass = `POST /v1/sessions {"agent":"support","permission_mode":"bypass"}`
	a.as("acme", apikey.Turns).want(bypass, 403, "admin")
	a.as("acme", apikey.Admin).want(bypass, 201)
}

func TestOpenAPIDescribesEveryRoute(t *testing.T) {
	text := start(t, false).want("GET /openapi.json", 200, `"openapi":"3.1`).Body.String()
	var doc struct {
		Paths map[string]map[string]struct {
			Security    []map[string][]apikey.Scope
			RequestBody any
		}
		Components struct{ Schemas map[string]any }
	}
	must(t, json.Unmarshal([]byte(text), &doc))
	delete(doc.Paths, "/healthz")
	delete(doc.Paths, "/v1/callbacks/{token}")
	described := 0
	for path, operations := range doc.Paths {
		for method, op := range operations {
			described++
			if want := scopes[strings.ToUpper(method)+" "+path]; len(op.Security) != 1 || op.Security[0]["key"][0] != want {
				t.Errorf("%s %s needs %v, want %q", method, path, op.Security, want)
			}
			if (op.RequestBody != nil) != (method == "post" || method == "put") {
				t.Errorf("%s %s has the body %v", method, path, op.RequestBody)
			}
		}
	}
	if described != len(scopes) {
		t.Errorf("%d routes are described, want %d", described, len(scopes))
	}
	for _, ref := range regexp.MustCompile(`#/components/schemas/([^"]+)`).FindAllStringSubmatch(text, -1) {
		if doc.Components.Schemas[ref[1]] == nil {
			t.Errorf("%s leads nowhere", ref[0])
		}
	}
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
	a.host = "example.test"
	a.want("GET /v1/sessions", 403, "foreign_host")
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
