package input

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/server/handler"
)

// bodies has a good body for each route that takes JSON.
var bodies = [][2]string{
	{"POST /v1/sessions", `{"id":"n","agent":"clerk","user":"u","metadata":{"a":[1e3]},"permission_mode":"read_only"}`},
	{"POST /v1/sessions/n/turns", `{"id":"a","agent":"clerk","input":"{\"n\":1}","output_schema":{"properties":{"n":{"$ref":"#/$defs/n"}},"$defs":{"n":{"pattern":"^a+$"}}}}`},
	{"POST /v1/sessions/s/turns", `{"id":"a","when_busy":"interrupt","stream":true,"context":[{"type":"note","content":null}],` +
		`"input":[{"type":"text","text":"Hi"},{"type":"document","media_type":"text/csv","data":"YSxi"}]}`},
	{"POST /v1/sessions/s/cancel", `{"turn_id":"t1"}`},
	{"POST /v1/sessions/s/tool-results", `{"call_id":"$CALL","content":{"a":1},"is_error":false}`},
	{"POST /v1/sessions/s/branches", `{"name":"b","from":"main","at":12}`},
	{"POST /v1/approvals/$APPROVAL", `{"decision":"approve","input":{"amount":2},"reason":"Fine","decided_by":"ops"}`},
	{"POST /v1/callbacks/$TOKEN", `{"content":"Shipped","is_error":true}`},
	{"PUT /v1/agents/other", `{"files":{"agent.yaml":"model: {provider: scripted}","skills/a/SKILL.md":"---\nname: a\ndescription: A\n---\n"}}`},
	{"POST /v1/agents/clerk/ai-sdk", `{"id":"n","trigger":"submit-message","messages":[{"id":"m","role":"user","parts":[{"type":"text","text":"Hi"},` +
		`{"type":"file","mediaType":"image/png","url":"data:image/png;base64,YSxi"}]}]}`},
	{"POST /v1/agents/clerk/ai-sdk", `{"id":"s","messageId":"reply-t1","messages":[{"id":"reply-t1","role":"assistant","parts":[` +
		`{"type":"tool-pay","state":"approval-responded","approval":{"id":"$APPROVAL","approved":true}},` +
		`{"type":"tool-ask_user","state":"output-available","toolCallId":"$CALL","output":"Yes"}]}]}`},
}

// A body is never the server's failure, and what it left can be run and read.
func FuzzRequest(f *testing.F) {
	for i, c := range bodies {
		f.Add(uint8(i), c[1])
		f.Add(uint8(i), c[1][:len(c[1])/2])
	}
	f.Fuzz(func(t *testing.T, route uint8, body string) {
		play(t, func(w *world) {
			w.refusal(w.do(bodies[int(route)%len(bodies)][0], body))
			w.work()
			w.history()
		})
	})
}

const (
	turnMessage     = `{"session_id":"n","agent":"clerk","user":"Zoë","input":"Hi"}`
	approvalMessage = `{"approval_id":"$APPROVAL","decision":"approve","input":{"amount":2}}`
)

// A message is acted on or dead-lettered whole, and a second delivery adds nothing.
func FuzzMessage(f *testing.F) {
	for i, m := range []string{turnMessage, approvalMessage} {
		bridged := `{"id":"e1","detail-type":"Asked","detail":` + m + `}`
		for _, body := range []string{m, bridged, fmt.Sprintf(`{"Type":"Notification","TopicArn":"t","MessageId":"s1","Message":%q}`, bridged), m[1:], "\x00"} {
			f.Add(i == 1, body)
		}
	}
	f.Fuzz(func(t *testing.T, approval bool, body string) {
		play(t, func(w *world) {
			first := w.deliver(approval, body)
			w.work()
			before := w.history()
			again := w.deliver(approval, body)
			w.work()
			if after := w.history(); (first == "") != (again == "") || after != before {
				w.Errorf("first %q, then %q; the history went from %d bytes to %d", first, again, len(before), len(after))
			}
		})
	})
}

// A list or a stream takes a cursor or refuses it, and a stream resumes without a gap.
func FuzzCursor(f *testing.F) {
	for _, cursor := range []string{"", "0", "3", "9.7.2", "3.9.0", "9.0.999999", "-1", "18446744073709551615", "s", "main", "a/b", "\x00"} {
		f.Add(cursor)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		play(t, func(w *world) {
			query := "?limit=2&after=" + url.QueryEscape(cursor)
			for list := range strings.FieldsSeq("sessions approvals schedules agents agents/clerk/generations sessions/s/turns " +
				"sessions/s/messages sessions/s/events sessions/s/children sessions/s/branches sessions/s/schedules") {
				if cause := w.refusal(w.do("GET /v1/"+list+query, "")); cause != "" && !strings.HasPrefix(cause, "after: ") {
					w.Errorf("%s: %s", list, cause)
				}
			}
			whole := w.do("GET /v1/sessions/s/events", "", "Accept", "text/event-stream").Body.String()
			rest := w.do("GET /v1/sessions/s/events"+query, "", "Accept", "text/event-stream")
			if _, events, _ := strings.Cut(rest.Body.String(), "\nevent: "); w.refusal(rest) == "" && !strings.HasSuffix(whole, events) {
				w.Errorf("the stream after %q is not the end of the whole one:\n%s", cursor, events)
			}
		})
	})
}

// No token but the one that the call was sent gives it a result.
func FuzzCallbackToken(f *testing.F) {
	for _, at := range []uint8{0, 20, 90, 255} {
		for _, text := range []string{"", "A", ".", "=", "\n"} {
			f.Add(at, uint8(1), text)
		}
	}
	f.Add(uint8(0), uint8(255), "YS9iL2MgZA.AAAA")
	f.Fuzz(func(t *testing.T, at, cut uint8, text string) {
		play(t, func(w *world) {
			token := w.token[:min(int(at), len(w.token))] + text + w.token[min(int(at)+int(cut), len(w.token)):]
			err := w.Engine.Callback(w.Context(), token, engine.ToolResult{Content: json.RawMessage(`"Shipped"`)})
			refusal, _ := errors.AsType[*engine.Error](err)
			if token == w.token && err != nil || token != w.token && (refusal == nil || refusal.Code != "call_not_found") {
				w.Errorf("%q, for %q: got %v", token, w.token, err)
			}
		})
	})
}

// A stray wake changes nothing, unless it says that a timer has fired. Only one
// from a later release is worth another try.
func FuzzWake(f *testing.F) {
	for _, body := range []string{
		`{"v":1,"journal":"$JOURNAL","returns":2,"seq":9}`, `{"v":1,"journal":"$JOURNAL","due":"2100-01-01T00:00:00Z"}`,
		`{"v":1,"journal":"a/b/c"}`, `{"v":1,"journal":"a/\u0000/c"}`, `{"v":1,"journal":"a/b/` + strings.Repeat("c", 1000) + `"}`,
		`{"v":2,"journal":"$JOURNAL","mail":true}`, `{"v":3,"journal":7}`, `{"journal":"a/b"}`, "null", "",
	} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		play(t, func(w *world) {
			before := w.history()
			err := w.Engine.Run(w.Context(), strings.ReplaceAll(body, "$JOURNAL", w.journal()))
			if _, refused := errors.AsType[*engine.Error](err); err != nil && !refused && !strings.Contains(err.Error(), "newer release") {
				w.Errorf("it would be tried again for ever: %v", err)
			}
			if w.history() != before && !strings.Contains(strings.ToLower(body), "due") {
				w.Error("the history changed")
			}
		})
	})
}

// A gateway's event is refused, or reaches the API and gets an answer that a gateway reads.
func FuzzGatewayEvent(f *testing.F) {
	f.Add(`{"httpMethod":"POST","resource":"/{proxy+}","path":"/base/v1/sessions","pathParameters":{"proxy":"v1/sessions"},"headers":{"host":"localhost"},"isBase64Encoded":true,"body":"e30="}`)
	f.Add(`{"httpMethod":"GET","path":"/v1/sessions/%73/turns","multiValueQueryStringParameters":{"limit":["1","x"]},"multiValueHeaders":{"Host":["localhost"]}}`)
	f.Add(`{"version":"2.0","rawPath":"/prod/v1/sessions/s","rawQueryString":"user=%zz","cookies":["a=b"],"headers":{"host":"localhost"},"requestContext":{"stage":"prod","http":{"method":"GET"}}}`)
	f.Add(`{"Records":[]}`)
	f.Fuzz(func(t *testing.T, event string) {
		play(t, func(w *world) {
			payload, err := handler.API(w.api).Invoke(w.Context(), []byte(event))
			if err != nil && strings.HasPrefix(err.Error(), "not a REST API") {
				return
			}
			var answer struct{ StatusCode int }
			if json.Unmarshal(payload, &answer) != nil || answer.StatusCode < http.StatusOK || answer.StatusCode >= http.StatusInternalServerError {
				w.Errorf("got %s, %v", payload, err)
			}
		})
	})
}

// journal returns the name of session s's, which is the longest.
func (w *world) journal() string {
	return slices.MaxFunc(w.store.Journals(), func(a, b string) int { return len(w.commits(a)) - len(w.commits(b)) })
}
