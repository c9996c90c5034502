package openai_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/openai"
)

func TestARequestHasFixedBytes(t *testing.T) {
	s := replay(t, hello+end)
	req := s.request()
	req.System = "Be <brief>."
	req.Tools = []model.ToolSpec{{Name: "pay", Description: "Pay", InputSchema: json.RawMessage(`{"type": "object", "properties": {"z": {}, "a": {}}}`)}}
	req.Model.Options = json.RawMessage(`{"top_k": 5, "seed": 9007199254740993, "stream_options": null}`)
	complete(t, req)
	const want = `{"max_tokens":50,"messages":[{"content":"Be <brief>.","role":"system"},{"content":"hi","role":"user"}],` +
		`"model":"m","seed":9007199254740993,"stream":true,` +
		`"tools":[{"function":{"description":"Pay","name":"pay","parameters":{"type":"object","properties":{"z":{},"a":{}}}},"type":"function"}],"top_k":5}` + "\n"
	if _, got, _ := s.sent(); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestRolesAlternateAndFilesBecomeParts(t *testing.T) {
	file := func(kind model.PartType, mediaType string) []model.Part {
		data := map[string]string{"text/csv": "abc", "image/gif": "GIF89a", "application/pdf": "%PDF-1"}[mediaType]
		return []model.Part{{Type: kind, MediaType: mediaType, Data: []byte(data)}}
	}
	s := replay(t, hello+end)
	complete(t, s.request(
		model.Message{Role: model.Assistant},
		model.Message{Role: model.User, Parts: file(model.Document, "text/csv")},
		say(model.Assistant, "Well."),
		model.Message{Role: model.Assistant, Calls: []model.Call{call("a", "look", "{}"), call("b", "pay", "{}")}},
		model.Message{Role: model.Tool, CallID: "a", Name: "look", Parts: file(model.Image, "image/gif")},
		model.Message{Role: model.Tool, CallID: "b", Name: "pay", Parts: model.TextParts("denied"), IsError: true},
		model.Message{Role: model.User, Parts: file(model.Document, "application/pdf")},
	))
	s.wantSent(t, "messages", `[
		{"role":"user","content":"hi\n\nabc"},
		{"role":"assistant","content":"Well.","tool_calls":[
			{"id":"a","type":"function","function":{"name":"look","arguments":"{}"}},
			{"id":"b","type":"function","function":{"name":"pay","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"a","content":"(no text)"},
		{"role":"tool","tool_call_id":"b","content":"Error: denied"},
		{"role":"user","content":[
			{"type":"text","text":"From the result of look:"},
			{"type":"image_url","image_url":{"url":"data:image/gif;base64,R0lGODlh"}},
			{"type":"file","file":{"filename":"document.pdf","file_data":"data:application/pdf;base64,JVBERi0x"}}]}]`)
}

func TestNothingComesFromTheEnvironment(t *testing.T) {
	for _, name := range []string{"API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"} {
		t.Setenv("OPENAI_"+name, "leaked")
	}
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Token: leaked")
	t.Setenv("OPENAI_BASE_URL", replay(t, "").url)
	s := replay(t, hello+end)
	req := s.request()
	for key, want := range map[string]string{"": "", "own-key\r\n": "Bearer own-key"} {
		req.APIKey = key
		complete(t, req)
		if r, _, _ := s.sent(); r.Header.Get("Authorization") != want || strings.Contains(fmt.Sprint(r.Header), "leaked") {
			t.Errorf("with the key %q, sent %v", key, r.Header)
		}
	}
	req.Model.BaseURL = ""
	_ = wantFailure(t, req, model.Misconfigured, "model.base_url")
}

func TestBaseURLsAsPeopleWriteThem(t *testing.T) {
	s := replay(t, hello+end)
	for suffix, query := range map[string]string{"": "", "/": "", "/chat/completions": "", "?api-version=1": "?api-version=1"} {
		req := s.request()
		req.Model.BaseURL += suffix
		complete(t, req)
		if r, _, _ := s.sent(); r.RequestURI != "/v1/chat/completions"+query {
			t.Errorf("/v1%s led to %s", suffix, r.RequestURI)
		}
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	for words, spoil := range map[string]func(*model.Request){
		"model.base_url":         func(r *model.Request) { r.Model.BaseURL = strings.TrimPrefix(r.Model.BaseURL, "http://") },
		"model.options must":     func(r *model.Request) { r.Model.Options = json.RawMessage(`[1]`) },
		"model.options.messages": func(r *model.Request) { r.Model.Options = json.RawMessage(`{"messages":[]}`) },
		"MODEL_KEY":              func(r *model.Request) { r.Model.APIKeySecret, r.APIKey = "MODEL_KEY", "two\nlines" },
	} {
		req := replay(t, hello+end).request()
		spoil(&req)
		_ = wantFailure(t, req, model.Misconfigured, words)
	}
}

func TestARefusedFormIsReworded(t *testing.T) {
	// Each server complains until the value at path is the one that it wants.
	for _, c := range []struct{ complaint, path, wants string }{
		{`{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"]}]}`, "stream_options", ""},
		{"Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", "{max_tokens,max_completion_tokens}", `{"max_completion_tokens":50}`},
		{"Unexpected role 'user' after role 'tool'", "messages.4.role", "assistant"},
		{"Invalid 'messages[2].tool_calls[0].id': string too long.", "messages.3.tool_call_id", "ca978112c"},
		{"Invalid 'tools[0].function.description': string too long.", "tools.0.function.description", strings.Repeat("語", 1024)},
		{"System role not supported", "messages.0.content", "Be brief.\n\nhi"},
		{"Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.", "[messages.2.tool_calls.0.id,messages.3.tool_call_id]", `["ca978112c","ca978112c"]`},
		{"The `reasoning_content` in the thinking mode must be passed back to the API.", "messages.2.reasoning_content", " "},
		{"messages.2: property 'reasoning' is unsupported", "messages.2.reasoning", ""},
		{"Function call is missing a thought_signature", "messages.2.tool_calls.0.extra_content.google.thought_signature", "skip_thought_signature_validator"},
	} {
		t.Run(c.path, func(t *testing.T) {
			m := complete(t, replay(t, delta(`"reasoning":"Hmm"`)+piece(0, "a", "pay", "{}")+end).request()).Message
			s := serve(t, func(w http.ResponseWriter, body string) {
				if gjson.Get(body, c.path).String() != c.wants {
					http.Error(w, c.complaint, http.StatusBadRequest)
					return
				}
				_, _ = io.WriteString(w, hello+end)
			})
			req := s.request(m, model.Message{Role: model.Tool, CallID: "a"}, say(model.User, "and?"))
			req.System, req.Tools[0].Description = "Be brief.", strings.Repeat("語", 2000)
			complete(t, req)
			if _, _, count := s.sent(); count != 2 {
				t.Errorf("took %d requests, want 2", count)
			}
		})
	}
}

func TestAFailureIsReportedWithoutRetries(t *testing.T) {
	const key = "sk-secret-value"
	for _, c := range []struct {
		status   int
		body     string
		want     model.Error
		requests int
	}{
		{429, `{"error":{"message":"Slow down"}}`, model.Error{Kind: model.Busy, Message: "Slow down (HTTP 429)", RetryAfter: 7 * time.Second}, 1},
		{500, `{"error":"boom"}`, model.Error{Kind: model.Transient, Message: "boom (HTTP 500)"}, 1},
		{401, "Bad key " + key, model.Error{Kind: model.Misconfigured, Message: "Bad key [API key] (HTTP 401)"}, 1},
		{400, "Still stream_options", model.Error{Kind: model.Rejected, Message: "Still stream_options (HTTP 400)"}, 2},
	} {
		s := serve(t, func(w http.ResponseWriter, _ string) {
			w.Header().Set("Retry-After", "7")
			http.Error(w, c.body, c.status)
		})
		req := s.request()
		req.APIKey = key
		got := wantFailure(t, req, c.want.Kind, c.want.Message)
		if _, _, count := s.sent(); *got != c.want || count != c.requests {
			t.Errorf("got %+v after %d requests, want %+v after %d", *got, count, c.want, c.requests)
		}
	}
}

func TestCancellingEndsAStream(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := serve(t, func(w http.ResponseWriter, _ string) {
		_, _ = io.WriteString(w, hello)
		_ = http.NewResponseController(w).Flush()
		cancel()
		<-t.Context().Done()
	})
	if _, err := openai.Compatible().Complete(ctx, s.request()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}
