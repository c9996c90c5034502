package anthropic_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/anthropic"
	"github.com/tarry-run/tarry/internal/provider/anthropic/anthropictest"
	"github.com/tarry-run/tarry/internal/provider/providertest"
)

var adapter = providertest.Adapter{
	Connect: func(_ *testing.T, url string) (model.Provider, model.Config) {
		return anthropic.Provider(), request(url).Model
	},
	Wire:     anthropictest.Wire{},
	Options:  `{"thinking":{"type":"adaptive"},"output_config":{"effort":"low"}}`,
	Reserved: `{"messages":[]}`,
}

func TestConformance(t *testing.T) {
	providertest.Run(t, adapter)
}

func FuzzStream(f *testing.F) {
	providertest.Fuzz(f, adapter)
}

func request(url string) model.Request {
	return model.Request{
		Model:  model.Config{Name: "claude-sonnet-5-5", BaseURL: url},
		APIKey: providertest.Key, System: "Be brief.", CacheKey: "k",
		Messages: []model.Message{{Role: model.User, Parts: model.TextParts("Hi.")}},
	}
}

func complete(t *testing.T, req model.Request) model.Reply {
	t.Helper()
	reply, err := anthropic.Provider().Complete(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEachRequestFindsWhatTheLastOneCached(t *testing.T) {
	server := anthropictest.NewServer(t)
	req := request(server.URL)
	req.Model.Options = []byte(`{"cache_control":{"type":"ephemeral","ttl":"1h"}}`)
	var cached int
	for step, width := range []int{1, 40, 9, 10, 11, 1} {
		var calls []model.Call
		for i := range width {
			calls = append(calls, model.Call{ID: fmt.Sprintf("c%d_%d", step, i), Name: "pay", Input: "{}"})
		}
		server.Add(providertest.Step{Reasoning: "Hm.", Calls: calls})
		req.Messages = append(req.Messages, complete(t, req).Message)
		for _, c := range calls {
			req.Messages = append(req.Messages, model.Message{Role: model.Tool, CallID: c.ID})
		}

		body := gjson.ParseBytes(server.Prompts()[step].Body)
		blocks := append(body.Get("system").Array(), body.Get("messages.#.content|@flatten").Array()...)
		var marks []int
		for i, b := range blocks {
			if b.Get("cache_control.ttl").Str == "1h" {
				marks = append(marks, i)
			}
		}
		reaches := slices.ContainsFunc(marks, func(at int) bool { return at >= cached && at-cached < 20 })
		if !reaches || marks[0] != 0 || marks[len(marks)-1] != len(blocks)-1 {
			t.Errorf("step %d: breakpoints at %v of %d blocks, after caching up to %d", step, marks, len(blocks), cached)
		}
		cached = len(blocks) - 1
	}
}

func TestAHistoryFromElsewhereIsMadeAcceptable(t *testing.T) {
	server := anthropictest.NewServer(t, providertest.Step{Reasoning: "Hm.", Text: "So."}, providertest.Step{})
	req := request(server.URL + "/v1/")
	req.Tools = []model.ToolSpec{{Name: "pay"}, {Name: "look", InputSchema: []byte(`{"properties":{}}`)}}
	req.Messages = []model.Message{
		{Role: model.Assistant, Calls: []model.Call{{ID: "functions.pay:0", Name: "no such tool", Input: "{}"}}},
		{Role: model.Tool, CallID: "functions.pay:0", IsError: true, Parts: []model.Part{
			{Type: model.Image, MediaType: "IMAGE/PNG", Data: []byte("\x89PNG\r\n\x1a\n")},
			{Type: model.Image, MediaType: "image/tiff", Data: []byte("tiff")},
			{Type: model.Document, MediaType: "text/csv; charset=utf-8", Data: []byte("a,b")},
			{Type: model.Document, MediaType: "application/pdf"},
		}},
		{Role: model.Assistant, Parts: model.TextParts("Paused before a reset. ")},
	}
	req.Messages = append(req.Messages, complete(t, req).Message, model.Message{Role: model.User})
	complete(t, req)
	p := server.Prompts()[0]
	equal(t, p.MaxTokens, 32000)
	equal(t, p.Items[3:5], []providertest.Item{providertest.File("image/png", []byte("\x89PNG\r\n\x1a\n")), providertest.File("text/plain", []byte("a,b"))})
	if result := string(p.Items[2]); !strings.Contains(result, "Error:") || !strings.Contains(result, "image/tiff") {
		t.Errorf("got %q", result)
	}
}

func TestAPausedReplyMayBeAbandoned(t *testing.T) {
	server := anthropictest.NewServer(t, providertest.Step{Reasoning: "Hm.", Stop: model.Paused}, providertest.Step{Text: "Fine."})
	req := request(server.URL)
	req.Messages = append(req.Messages, complete(t, req).Message, model.Message{Role: model.User, Parts: model.TextParts("Stop.")})
	equal(t, complete(t, req).Message.Text(), "Fine.")
}

func TestTheEnvironmentIsNotRead(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("ANTHROPIC_BASE_URL was used") })
	t.Setenv("ANTHROPIC_BASE_URL", other)
	t.Setenv("ANTHROPIC_API_KEY", "ambient")
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "ambient")
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Extra: ambient")
	req := request(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if headers := fmt.Sprint(r.Header); strings.Contains(headers, "ambient") {
			t.Errorf("sent %s", headers)
		}
		anthropictest.Wire{}.Play(w, providertest.Prompt{}, providertest.Step{})
	}))
	req.APIKey = ""
	complete(t, req)
}

func TestBetasGoInAHeaderAndNotInTheBody(t *testing.T) {
	req := request(serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		equal(t, r.Header.Values("Anthropic-Beta"), []string{"one-2025-01-01,two"})
		equal(t, gjson.GetBytes(body, "[betas,top_k]").Raw, "[5]")
		anthropictest.Wire{}.Play(w, providertest.Prompt{}, providertest.Step{})
	}))
	req.Model.Options = []byte(`{"betas":["one-2025-01-01","two"],"top_k":5}`)
	complete(t, req)
	for _, bad := range []string{`"one"`, `[1]`, `[""]`, `["a\r\nX-Other: b"]`} {
		req.Model.Options = []byte(`{"betas":` + bad + `}`)
		wantFailure(t, req, model.Misconfigured, "options.betas")
	}
}

func wantFailure(t *testing.T, req model.Request, kind model.ErrorKind, words string) {
	t.Helper()
	_, err := anthropic.Provider().Complete(t.Context(), req)
	if got, ok := errors.AsType[*model.Error](err); !ok || got.Kind != kind || !strings.Contains(got.Message, words) {
		t.Errorf("got %#v, want kind %d and %q", err, kind, words)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	page := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) })
	for words, spoil := range map[string]func(*model.Request){
		"http or https":     func(r *model.Request) { r.Model.BaseURL = "127.0.0.1:1" },
		"model.name":        func(r *model.Request) { r.Model.Name = "" },
		"ANTHROPIC_API_KEY": func(r *model.Request) { r.APIKey = "a\nb" },
		"web page":          func(*model.Request) {},
	} {
		req := request(page)
		spoil(&req)
		wantFailure(t, req, model.Misconfigured, words)
	}
}

func TestUsageIncludesEveryIteration(t *testing.T) {
	reply := complete(t, request(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "event: message_delta\n"+`data: {"delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":200,"output_tokens":20,`+
			`"iterations":[{"type":"compaction","input_tokens":55000,"output_tokens":190,"cache_read_input_tokens":6},`+
			`{"type":"message","input_tokens":200,"output_tokens":20}]}}`+"\n\nevent: message_stop\ndata: {}\n\n")
	})))
	equal(t, reply.Usage, model.Usage{InputTokens: 55200, OutputTokens: 210, CacheReadTokens: 6})
}
