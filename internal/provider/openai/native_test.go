package openai_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/model"
)

// wantSent compares the JSON at a path of the latest request.
func (s *server) wantSent(t *testing.T, path, want string) {
	t.Helper()
	_, body, _ := s.sent()
	if diff := cmp.Diff(gjson.Parse(want).Value(), gjson.Get(body, path).Value()); diff != "" {
		t.Errorf("%s: %s", path, diff)
	}
}

func TestReasoningIsShownAndSentBackAsItCame(t *testing.T) {
	detail := func(fields string) string {
		return delta(`"reasoning_details":[{"type":"reasoning.text","index":0,` + fields + `}]`)
	}
	const thinking = `{"type":"thinking","thinking":[{"type":"text","text":"Hmm"}]}`
	for name, c := range map[string]struct{ stream, back string }{
		"reasoning_content": {delta(`"reasoning_content":"H"`) + delta(`"reasoning_content":"mm"`), `"reasoning_content":"Hmm","content":"Hello"`},
		"under two names":   {delta(`"reasoning":"Hmm","reasoning_content":"Hmm"`), `"reasoning":"Hmm","reasoning_content":"Hmm","content":"Hello"`},
		"tags in pieces":    {delta(`"content":"<thi"`) + delta(`"content":"nk>Hmm</think>\n"`), `"content":"<think>Hmm</think>\nHello"`},
		"no opening tag":    {delta(`"content":"Hmm\n</think>\n\n"`), `"content":"Hmm\n</think>\n\nHello"`},
		"thinking parts":    {delta(`"content":[` + thinking + `]`), `"content":[` + thinking + `,{"type":"text","text":"Hello"}]`},
		"signed details": {
			detail(`"text":"H","signature":""`) + detail(`"text":"mm"`) + detail(`"signature":"s"`),
			`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"Hmm","signature":"s"}],"content":"Hello"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := replay(t, c.stream+hello+end)
			m := complete(t, s.request()).Message
			if diff := cmp.Diff([]model.Part{{Type: model.Reasoning, Text: "Hmm"}, {Type: model.Text, Text: "Hello"}}, m.Parts); diff != "" {
				t.Error(diff)
			}
			next := s.request(m, say(model.User, "go on"))
			complete(t, next)
			s.wantSent(t, "messages.1", `{"role":"assistant",`+c.back+`}`)

			next.Model.Name = "another"
			complete(t, next)
			s.wantSent(t, "messages.1", `{"role":"assistant","content":"Hello"}`)
		})
	}
}

func TestAnAnswerAboutThinkTagsStaysWhole(t *testing.T) {
	m := complete(t, replay(t, delta(`"content":"Write:\n<think>\nidea\n</think>\nthen answer."`)+end).request()).Message
	if want := "Write:\n<think>\nidea\n</think>\nthen answer."; m.Text() != want {
		t.Errorf("got %q, want %q", m.Text(), want)
	}
}

func TestSignaturesFollowACallWhoseIDWasMended(t *testing.T) {
	const extra = `{"google":{"thought_signature":"sig"}}`
	s := replay(t, delta(`"reasoning_details":[{"type":"reasoning.encrypted","data":"x","id":"original"}]`)+piece(0, "a", "look", "{}")+
		delta(`"tool_calls":[{"id":"original","function":{"name":"pay","arguments":"{}"},"extra_content":`+extra+`}]`)+end)
	m := complete(t, s.request()).Message
	if strings.Contains(m.Native.Data, "original") {
		t.Errorf("Native repeats a call's id: %s", m.Native.Data)
	}
	m.Calls[1].ID = "mended"
	complete(t, s.request(m))
	s.wantSent(t, "messages.1.reasoning_details", `[{"type":"reasoning.encrypted","data":"x","id":"mended"}]`)
	s.wantSent(t, "messages.1.tool_calls.#.extra_content", `[`+extra+`]`)
	s.wantSent(t, "messages.1.tool_calls.1.extra_content", extra)
}
