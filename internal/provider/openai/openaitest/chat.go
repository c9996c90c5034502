package openaitest

import (
	"cmp"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/providertest"
)

// Chat is a Chat Completions server whose template wants roles to take turns.
type Chat struct{ failures }

// Read implements providertest.Wire.
func (Chat) Read(req *http.Request, body []byte) (providertest.Prompt, error) {
	r, root := startReading(req, body, "/v1/chat/completions")
	r.MaxTokens = int(root.Get("max_tokens").Int())
	r.OutputSchema(root.Get("response_format.json_schema.schema"), true)
	for _, function := range root.Get("tools.#.function").Array() {
		r.tool(function)
	}
	var previous string
	for i, m := range root.Get("messages").Array() {
		role, content := m.Get("role").Str, m.Get("content")
		r.Require(role == "tool" || role != previous && len(r.unanswered) == 0, "roles are out of order")
		previous = role
		switch role {
		case "system":
			r.Require(i == 0, "the system message must be first")
			r.System = content.Str
		case "tool":
			r.answer(m.Get("tool_call_id").Str)
			r.Require(content.Str != "", "a result must be text")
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
	r.Require(text != "" || m.Get("tool_calls.0").Exists(), "empty assistant message")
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

// chatUser counts each line as a unit: these servers cache by the token,
// so a message that grows at its end keeps its prefix.
func (r *reading) chatUser(content gjson.Result) {
	r.Require(content.String() != "", "empty user message")
	for _, part := range content.Array() {
		if url := cmp.Or(part.Get("image_url.url").Str, part.Get("file.file_data").Str); url != "" {
			r.Items, r.Units = append(r.Items, r.file(url)), append(r.Units, url)
			continue
		}
		text := cmp.Or(part.Str, part.Get("text").Str)
		r.Items, r.Units = append(r.Items, providertest.Said(model.User, text)), append(r.Units, strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })...)
	}
}

// Play implements providertest.Wire.
func (Chat) Play(w http.ResponseWriter, _ providertest.Prompt, s providertest.Step) {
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
		stop = cmp.Or(map[model.Stop]string{model.Truncated: "length", model.Refused: "content_filter"}[s.Stop], stop)
		send(w, object{"choices": []object{{"delta": object{}, "finish_reason": stop}}})
		total, details := promptTokens(s.Usage)
		send(w, object{"usage": object{"prompt_tokens": total, "prompt_tokens_details": details, "completion_tokens": s.Usage.OutputTokens}})
		_, _ = io.WriteString(w, "data: [DONE]\n\n")
	}
}
