package openai_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tarry-run/tarry/engine/model"
)

func TestAnAnswerIsReadHoweverItIsFramed(t *testing.T) {
	const whole = `{"choices":[{"message":{"role":"assistant","content":"Hello"}}]}`
	for name, response := range map[string]string{
		"in pieces":               delta(`"role":"assistant","content":null`) + delta(`"content":"Hel"`) + delta(`"content":"lo"`) + end,
		"no [DONE]":               hello + finish("stop"),
		"no finish_reason":        hello + done,
		"an odd finish_reason":    hello + finish("EOS_TOKEN") + done,
		"no last blank line":      strings.TrimSpace(hello + finish("stop")),
		"no blank lines":          strings.ReplaceAll(hello+end, "\n\n", "\n"),
		"BOM, CRLF and no spaces": "\ufeff" + strings.NewReplacer("\n", "\r\n", "data: ", "data:").Replace(hello+end),
		"comments and pings":      ": PROCESSING\n\nevent: ping\ndata: alive\n\n" + hello + "data:\n\n" + end,
		"chunks without a delta":  event(`{"choices":[],"prompt_filter_results":[],"error":null}`) + hello + event(`{"choices":[{"content_filter_results":{}}]}`) + end,
		"noise after [DONE]":      hello + end + event("bye"),
		"content as parts":        delta(`"content":[{"type":"text","text":"Hel"},{"type":"text","text":"lo"}]`) + end,
		"not streamed":            "\n\n" + whole,
		"JSON lines":              strings.ReplaceAll(hello+finish("stop"), "data: ", ""),
		"deltas, then the whole":  hello + event(whole) + done,
		"deltas, then no message": hello + event(`{"choices":[{"message":{"content":""},"finish_reason":"stop"}]}`),
	} {
		t.Run(name, func(t *testing.T) {
			want := model.Reply{Message: say(model.Assistant, "Hello"), Stop: model.Finished}
			if diff := cmp.Diff(want, complete(t, replay(t, response).request())); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestStopReasons(t *testing.T) {
	cutCall := piece(0, "a", "pay", `{"n":`)
	for name, c := range map[string]struct {
		stream string
		want   model.Stop
	}{
		"length":                  {hello + finish("length"), model.Truncated},
		"in capitals":             {hello + finish("MAX_TOKENS"), model.Truncated},
		"length, then stop":       {cutCall + finish("length") + end, model.Truncated},
		"a cut call at the limit": {cutCall + finish("tool_calls") + usage(`"completion_tokens":50`), model.Truncated},
		"a malformed call":        {cutCall + finish("tool_calls") + usage(`"completion_tokens":9`), model.Finished},
		"nothing to say":          {end, model.Finished},
		"a filter":                {finish("content_filter"), model.Refused},
		"a filter with its cause": {finish("content_filter: OTHER"), model.Refused},
		"a refusal":               {delta(`"refusal":"No."`) + end, model.Refused},
	} {
		t.Run(name, func(t *testing.T) {
			if got := complete(t, replay(t, c.stream).request()).Stop; got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestUsageCountsEachTokenOnce(t *testing.T) {
	const counts = `"prompt_tokens":10,"completion_tokens":4`
	plain := model.Usage{InputTokens: 10, OutputTokens: 4}
	for name, c := range map[string]struct {
		stream string
		want   model.Usage
	}{
		"in a last chunk":    {usage(counts), plain},
		"as a running total": {usage(`"prompt_tokens":10,"completion_tokens":1`) + usage(counts) + usage(`"prompt_tokens":0`), plain},
		"in x_groq":          {event(`{"x_groq":{"usage":{` + counts + `}}}`), plain},
		"in the choice":      {event(`{"choices":[{"usage":{` + counts + `}}]}`), plain},
		"reasoning left out": {usage(counts + `,"total_tokens":30`), model.Usage{InputTokens: 10, OutputTokens: 20}},
		"DeepSeek's cache":   {usage(counts + `,"prompt_cache_hit_tokens":6`), model.Usage{InputTokens: 4, OutputTokens: 4, CacheReadTokens: 6}},
		"cache details": {
			usage(counts + `,"prompt_tokens_details":{"cached_tokens":6,"cache_write_tokens":3}`),
			model.Usage{InputTokens: 1, OutputTokens: 4, CacheReadTokens: 6, CacheWriteTokens: 3},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := complete(t, replay(t, hello+finish("stop")+c.stream+done).request()).Usage; got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestFailuresBehindA200(t *testing.T) {
	for name, c := range map[string]struct {
		response string
		kind     model.ErrorKind
		words    string
	}{
		"an empty body":          {"", model.Transient, "cut short"},
		"only [DONE]":            {done, model.Transient, "cut short"},
		"[DONE] inside a call":   {piece(0, "a", "pay", `{"n":`) + done, model.Transient, "cut short"},
		"a garbled chunk":        {hello + event(`{"choices":[}`) + end, model.Transient, "garbled"},
		"an aborted reply":       {hello + finish("abort") + done, model.Transient, "abort"},
		"an error chunk":         {hello + event(`{"error":{"message":"Slow down","code":429}}`) + done, model.Busy, "Slow down"},
		"an error as a string":   {hello + event(`{"error":"out of memory"}`), model.Transient, "out of memory"},
		"an error in the choice": {hello + event(`{"choices":[{"error":{"message":"Overloaded"}}]}`) + done, model.Busy, "Overloaded"},
		"an error event":         {"event: error\n" + event(`{"message":"Prompt too long"}`), model.Overflow, "too long"},
		"an error field":         {`error: {"code":400,"message":"the request exceeds the available context size"}` + "\n\n" + done, model.Overflow, "exceeds"},
		"an error document":      {`{"object":"error","message":"No such adapter","code":400}`, model.Rejected, "No such adapter"},
		"a web page":             {"<!doctype html>", model.Misconfigured, "base_url"},
	} {
		t.Run(name, func(t *testing.T) { _ = wantFailure(t, replay(t, c.response).request(), c.kind, c.words) })
	}
}

func TestAStreamCutAtAnyByteIsTransient(t *testing.T) {
	stream := strings.TrimSpace(hello + piece(0, "a", "pay", "{}") + finish("tool_calls"))
	for n := range len(stream) {
		_ = wantFailure(t, replay(t, stream[:n]).request(), model.Transient, "cut short")
	}
}

func TestADroppedConnectionIsTransient(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ string) {
		_, _ = io.WriteString(w, hello)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	_ = wantFailure(t, s.request(), model.Transient, "cut short")
}
