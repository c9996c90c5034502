package httpapi_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/server/apikey"
	"github.com/tarry-run/tarry/internal/server/handler"
	"github.com/tarry-run/tarry/internal/server/httpapi"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

func TestAStreamThatCannotStartIsAProblem(t *testing.T) {
	a := start(t, true).with("Accept", "text/event-stream")
	a.want("GET /v1/sessions/s/events", 404, "session_not_found")
	a.want(`POST /v1/sessions {"id":"s","agent":"support"}`, 201)
	a.want("GET /v1/sessions/s/events?branch=b", 404, "branch_not_found")
	a.want("GET /v1/sessions/s/events?after=99", 400, "past the last event")
	a.with("Last-Event-ID", "x").want("GET /v1/sessions/s/events?after=0", 400, "after")
	a.want("GET /v1/sessions/s/events?until=t9", 404, "turn_not_found", "t9")
	a.want("GET /v1/sessions/s/events?until=", 400, "until")
	a.with("Accept", "*/*").want("GET /v1/sessions/s/events?until=t9", 400, "text/event-stream")
}

func TestAStreamEndsWhenItsTurnNeedsAPerson(t *testing.T) {
	a := start(t, true)
	approval := a.askRefund()
	const until, ended = "GET /v1/sessions/s/events?until=", "\n\nevent: stream.ended\n"
	follower := a.with("Accept", "text/event-stream")
	follower.want(until+"t1", 200, "event: approval.requested", ended, `"status":"waiting"`)
	a.want(`POST /v1/sessions/s/turns {"id":"t2","input":"Hi"}`, 202)
	follower.want(until+"t2", 200, ended, `"status":"queued"`)
	a.want("POST "+approval+` {"decision":"approve"}`, 200)
	for !strings.Contains(follower.want(until+"t1", 200, ended).Body.String(), "event: turn.completed") {
		time.Sleep(10 * time.Millisecond) // the root has yet to hear of its descendant's answer
	}
}

func TestAQuietStreamEndsWithin30Seconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// No worker runs, so the turn stays queued.
		e := engine.New(engine.Config{Store: inmem.NewStore(), Queues: inmem.NewQueues()})
		_, err := e.Push(t.Context(), "greeter", agent.Files{"agent.yaml": []byte(greeter)})
		must(t, err)
		a := api{t: t, handler: httpapi.New(httpapi.Config{Engine: e, Open: true, Logger: slog.New(slog.DiscardHandler)}), header: http.Header{}, host: "localhost"}
		a.want(`POST /v1/sessions/s/turns {"agent":"greeter","id":"m","input":"Hi"}`, 202)
		const quiet = 25 * time.Second
		for request, want := range map[string]time.Duration{
			"GET /v1/sessions/s/events": quiet, "GET /v1/sessions/s/events?until=m": quiet, "GET /v1/agents/greeter/ai-sdk/s/stream": quiet,
			"HEAD /v1/sessions/s/events": 0, "HEAD /v1/agents/greeter/ai-sdk/s/stream": 0,
		} {
			began := time.Now()
			if a.with("Accept", "text/event-stream").want(request, 200); time.Since(began) != want {
				t.Errorf("%s lasted %s", request, time.Since(began))
			}
		}
	})
}

func TestAGatewayThatBuffersGetsAStreamThatEnds(t *testing.T) {
	a := start(t, true)
	a.askRefund()
	payload, err := handler.API(a.handler).Invoke(t.Context(), []byte(`{"version": "2.0", "rawPath": "/v1/sessions/s/events",
		"headers": {"host": "localhost", "accept": "text/event-stream", "last-event-id": "1"}, "requestContext": {"http": {"method": "GET"}}}`))
	must(t, err)
	var answer events.APIGatewayV2HTTPResponse
	must(t, json.Unmarshal(payload, &answer))
	if !strings.HasPrefix(answer.Body, ": open\n\nid: 2\nevent: turn.queued\ndata: {\"seq\":2,") {
		t.Errorf("got %s", payload)
	}
}

func TestADecisionInAChatNeedsTheApproveScope(t *testing.T) {
	a := start(t, false)
	user := a.as("acme", apikey.Turns)
	approval := user.askRefund()
	decide := `POST /v1/agents/support/ai-sdk?user=u1 {"id":"s","messages":[{"id":"reply-t1","role":"assistant","parts":[` +
		`{"type":"tool-refund","toolCallId":"c","state":"approval-responded","approval":{"id":"` + strings.TrimPrefix(approval, "/v1/approvals/") + `","approved":true}}]}]}`
	user.want(decide, 403, "missing_scope", "approve")
	admin := a.as("acme", apikey.Admin)
	admin.want(strings.Replace(decide, `,"approved":true`, "", 1), 400, "approval.approved")
	admin.want(strings.Replace(decide, "support", "billing", 1), 409, "session_mismatch")
	admin.want(strings.Replace(decide, `?user=u1 {`, ` {"user":"u2",`, 1), 404, "session_not_found")
	user.want("GET "+approval, 200, `"status":"pending"`)
	admin.want(decide, 200, "refunded $120", `"finishReason":"stop"`, "data: [DONE]\n\n")
	user.want("GET "+approval, 200, `"decided_by":"u1"`)
}

func TestAChatsProblemsNameTheirCause(t *testing.T) {
	a := start(t, true)
	const chat, hi = `POST /v1/agents/support/ai-sdk {"id":"s",`, `"messages":[{"id":"m","role":"user","parts":[{"type":"text","text":"Hi"}]}]}`
	a.want(chat+hi, 200, `"messageId":"reply-m"`, "I can refund")
	a.want(chat+strings.Replace(hi, "Hi", "Edited", 1), 409, "turn_mismatch")
	a.want("POST /v1/agents/nobody/ai-sdk {\"id\":\"t\","+hi, 404, "agent_not_found")
	a.want("POST /v1/agents/support/ai-sdk {"+hi, 400, "id:")
	for rest, cause := range map[string]string{
		`"messages":[]}`:                  "messages: is required",
		`"messages":[7]}`:                 "messages[0]",
		`"messages":[{"role":"system"}]}`: "role",
		`"messages":[{"role":"user"}]}`:   "no text",
		`"messages":[{"role":"user","parts":[{"type":"file","url":"cat.png"}]}]}`: "parts[0].url",
		`"messages":[{"role":"assistant","id":"mine"}]}`:                          "messageId",
		`"trigger":"x",` + hi:       "trigger",
		`"when_busy":"steer",` + hi: "when_busy",
		`"usr":"u",` + hi:           "did you mean",
	} {
		a.want(chat+rest, 400, cause)
	}
}
