package openai_test

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/openai"
	"github.com/tarry-run/tarry/internal/provider/providertest"
)

var compatibleAdapter = providertest.Adapter{
	Connect: func(_ *testing.T, url string) (model.Provider, model.Config) {
		return openai.Compatible(), model.Config{Name: "m", BaseURL: url + "/v1"}
	},
	Wire: chatWire{}, Options: `{"temperature":0.2}`, Reserved: `{"n":2}`, NoPause: true, NoCacheHints: true,
}

func TestCompatibleConforms(t *testing.T) {
	providertest.Run(t, compatibleAdapter)
}

func FuzzCompatibleStream(f *testing.F) {
	providertest.Fuzz(f, compatibleAdapter)
}

func TestInlineReasoningIsStreamedApartHoweverItIsCut(t *testing.T) {
	for content, want := range map[string][2]string{
		"\n<think>a < b</think>\n\nSo <think>.": {"a < b", "So <think>."},
		"<thought>Hm</thought>Yes":              {"Hm", "Yes"},
		" <b>Hi</b>":                            {"", " <b>Hi</b>"},
		"<th":                                   {"", "<th"},
	} {
		for size := 1; size <= len(content); size++ {
			var stream string
			for from := 0; from < len(content); from += size {
				stream += delta(`"content":` + strconv.Quote(content[from:min(from+size, len(content))]))
			}
			got := map[model.PartType]string{}
			req := replay(t, stream+end).request()
			req.Stream = func(p model.Part) { got[p.Type] += p.Text }
			complete(t, req)
			if got[model.Reasoning] != want[0] || got[model.Text] != want[1] {
				t.Errorf("%q in pieces of %d: got %q, want %q", content, size, got, want)
			}
		}
	}
}

func TestWhatAServerRepeatsIsStreamedOnce(t *testing.T) {
	whole := event(`{"choices":[{"message":{"reasoning":"Hm.","content":"Hello"}}]}`)
	req := replay(t, delta(`"reasoning":"Hm.","reasoning_content":"Hm."`)+hello+whole+done).request()
	var got string
	req.Stream = func(p model.Part) { got += p.Text }
	if complete(t, req); got != "Hm.Hello" {
		t.Errorf("streamed %q", got)
	}
}

// chatWire is a Chat Completions server whose template wants roles to take turns.
type chatWire struct{ failures }

func (chatWire) Read(req *http.Request, body []byte) (providertest.Prompt, error) {
	r, root := startReading(req, body, "/v1/chat/completions")
	r.MaxTokens = int(root.Get("max_tokens").Int())
	for _, function := range root.Get("tools.#.function").Array() {
		r.tool(function)
	}
	var previous string
	for i, m := range root.Get("messages").Array() {
		role, content := m.Get("role").Str, m.Get("content")
		r.require(role == "tool" || role != previous && len(r.unanswered) == 0, "roles are out of order")
		previous = role
		switch role {
		case "system":
			r.require(i == 0, "the system message must be first")
			r.System = content.Str
		case "tool":
			r.answer(m.Get("tool_call_id").Str)
			r.require(content.Str != "", "a result must be text")
			r.Items = append(r.Items, providertest.Result(m.Get("tool_call_id").Str, content.Str))
		case "assistant":
			r.chatAssistant(m)
		default:
			r.chatUser(content)
			continue
		}
		r.Units = append(r.Units, m.Raw)
	}
	return r.finish()
}

func (r *reading) chatAssistant(m gjson.Result) {
	text := m.Get("content").Str
	r.require(text != "" || m.Get("tool_calls.0").Exists(), "empty assistant message")
	if thought := m.Get("reasoning_content").Str; thought != "" {
		r.Items = append(r.Items, providertest.Thought(thought))
	}
	if text != "" {
		r.Items = append(r.Items, providertest.Said(model.Assistant, text))
	}
	for _, c := range m.Get("tool_calls").Array() {
		r.call(c.Get("id").Str, c.Get("function"))
	}
}

// chatUser counts each paragraph as a unit: these servers cache by the token,
// so a message that grows at its end keeps its prefix.
func (r *reading) chatUser(content gjson.Result) {
	for _, part := range content.Array() {
		if url := cmp.Or(part.Get("image_url.url").Str, part.Get("file.file_data").Str); url != "" {
			r.Items, r.Units = append(r.Items, r.file(url)), append(r.Units, url)
			continue
		}
		text := cmp.Or(part.Str, part.Get("text").Str)
		r.Items, r.Units = append(r.Items, providertest.Said(model.User, text)), append(r.Units, strings.Split(text, "\n\n")...)
	}
}

func (chatWire) Play(w http.ResponseWriter, _ providertest.Prompt, s providertest.Step) {
	if failEarly(w, s.Fault) {
		return
	}
	sendDelta := func(fields object) { send(w, object{"choices": []object{{"delta": fields}}}) }
	sendDelta(object{"role": "assistant"})
	for _, piece := range providertest.Pieces(s.Reasoning) {
		sendDelta(object{"reasoning_content": piece})
	}
	for _, piece := range providertest.Pieces(s.Text) {
		sendDelta(object{"content": piece})
	}
	stop := "stop"
	for i, c := range s.Calls {
		stop = "tool_calls"
		sendDelta(object{"tool_calls": []object{{"index": i, "id": c.ID, "function": object{"name": c.Name}}}})
		for _, piece := range providertest.Pieces(c.Input) {
			sendDelta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}})
		}
	}
	switch s.Fault {
	case providertest.CutShort:
	case providertest.Overloaded:
		send(w, object{"error": object{"message": "The server is overloaded."}})
	default:
		_, _ = io.WriteString(w, finish(cmp.Or(map[model.Stop]string{model.Truncated: "length", model.Refused: "content_filter"}[s.Stop], stop)))
		total, details := promptTokens(s.Usage)
		send(w, object{"usage": object{"prompt_tokens": total, "prompt_tokens_details": details, "completion_tokens": s.Usage.OutputTokens}})
		_, _ = io.WriteString(w, done)
	}
}
