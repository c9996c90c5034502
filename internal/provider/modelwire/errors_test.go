package modelwire_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/modelwire"
)

func TestFailuresAreClassified(t *testing.T) {
	type failure struct {
		status int
		body   string
	}
	for want, failures := range map[model.ErrorKind][]failure{
		model.Busy: {
			{429, "Too many tokens, please wait. Input tokens exceed the limit per minute"},
			{429, `[{"error":{"message":"You exceeded your current quota","details":[{"retryDelay":"26s"}]}}]`},
			{503, "Loading model"},
			{529, ""},
			{498, "Flex tier is full"},
			{500, `{"error":{"type":"overloaded_error"}}`},
			{200, `{"error":{"code":"rate_limit_exceeded"}}`},
		},
		model.Rejected: {
			{400, "Could not process image"},
			{400, "API key not valid. Please pass a valid API key."},
			{422, "messages.2: text must not be empty"},
		},
		model.Misconfigured: {
			{429, `{"error":{"message":"No","code":"insufficient_quota"}}`},
			{429, "You exceeded your current quota, please check your plan"},
			{429, "Quota exceeded for metric: requests, limit: 0. Please retry in 45s."},
			{402, "Pay first"},
			{401, "Bad key"},
			{404, "model 'overloaded' not found"},
			{403, "Not in your region"},
			{301, ""},
			{400, "Your credit balance is too low"},
			{200, `{"error":{"type":"authentication_error"}}`},
		},
		model.Overflow: {
			{400, `{"error":{"message":"No","code":"context_length_exceeded"}}`},
			{400, "request (9000 tokens) exceeds the available context size (8192 tokens)"},
			{500, "Context size has been exceeded."},
			{400, "This model's maximum context length is 4096 tokens."},
			{400, "The input (9 tokens) is longer than the model's context length (8 tokens)."},
			{400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."},
			{400, "The model is loaded with context length of only 4096 tokens"},
			{400, "This model's maximum prompt length is 131072"},
			{400, "Please reduce the length of the messages or completion."},
			{400, "Your request exceeded model token limit: 8"},
			{422, "`inputs` tokens + `max_new_tokens` must be <= 4096"},
			{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"message\":\"prompt is too long\"}"}}}`},
			{429, "Request too large for the model on tokens per min"},
			{413, ""},
		},
		model.Transient: {
			{500, ""},
			{502, "<html>Bad Gateway</html>"},
			{408, ""},
			{400, `{"error":{"message":"Failed to call a function","code":"tool_use_failed"}}`},
		},
	} {
		for _, f := range failures {
			if got := modelwire.Classify(f.status, nil, []byte(f.body)); got.Kind != want {
				t.Errorf("%d %s: got kind %d, want %d", f.status, f.body, got.Kind, want)
			}
		}
	}
}

func TestTheReasonIsFoundInAnyEnvelope(t *testing.T) {
	for _, body := range []string{
		`{"error":{"message":"No"}}`, `[{"error":{"message":"No"}}]`, `{"error":"No"}`,
		`{"error":"Bad Request","message":"No"}`, `{"detail":"No"}`, `"No"`, "No\n",
	} {
		if got := modelwire.Classify(400, nil, []byte(body)).Message; got != "No (HTTP 400)" {
			t.Errorf("%s: got %q", body, got)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	const noon, later = "Mon, 02 Jan 2006 12:00:00 GMT", "Mon, 02 Jan 2006 12:01:30 GMT"
	for _, c := range []struct {
		header http.Header
		body   string
		want   time.Duration
	}{
		{http.Header{"Retry-After": {"1.5"}}, "", 1500 * time.Millisecond},
		{http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"250"}}, "", 250 * time.Millisecond},
		{http.Header{"Retry-After": {later}, "Date": {noon}}, "", 90 * time.Second},
		{http.Header{"Retry-After": {noon}}, "", 0},
		{http.Header{"Retry-After": {"-3"}}, "", 0},
		{http.Header{"Retry-After": {"NaN"}}, "", 0},
		{http.Header{"Retry-After": {"1e30"}}, "", 24 * time.Hour},
		{http.Header{"Retry-After": {"soon"}}, "Please try again in 1m2.5s.", 62500 * time.Millisecond},
		{nil, `{"retryDelay": "26s"}`, 26 * time.Second},
	} {
		if got := modelwire.Classify(429, c.header, []byte(c.body)).RetryAfter; got != c.want {
			t.Errorf("%v %s: got %s, want %s", c.header, c.body, got, c.want)
		}
	}
}

func TestAMessageBecomesOneBoundedLine(t *testing.T) {
	got := modelwire.Sanitize(errors.New("a\r\n\x1b[2J sk-12345678 "+strings.Repeat("語", 9000)), model.Request{APIKey: "sk-12345678"}).Message
	if !strings.HasPrefix(got, "a [2J [API key] 語") || len(got) > 1003 || !utf8.ValidString(got) {
		t.Errorf("got %q", got)
	}
}
