package openai_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/openai"
	"github.com/tarry-run/tarry/internal/provider/openai/openaitest"
	"github.com/tarry-run/tarry/internal/provider/providertest"
)

var responsesAdapter = providertest.Adapter{
	Connect: func(_ *testing.T, url string) (model.Provider, model.Config) {
		return openai.Responses(), model.Config{Name: "m", BaseURL: url + "/v1"}
	},
	Wire: openaitest.Responses{}, Options: `{"reasoning":{"effort":"low"}}`, Reserved: `{"store":true}`,
}

func TestResponsesConforms(t *testing.T) {
	providertest.Run(t, responsesAdapter)
}

func FuzzResponsesStream(f *testing.F) {
	providertest.Fuzz(f, responsesAdapter)
}

func completed(items string) string {
	return event(`{"type":"response.completed","response":{"output":[` + items + `]}}`)
}

func respond(t *testing.T, req model.Request) model.Reply {
	t.Helper()
	reply, err := openai.Responses().Complete(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func TestResponsesThatFailBehindA200(t *testing.T) {
	failed := func(code string) string {
		return event(`{"type":"response.failed","response":{"error":{"code":"` + code + `","message":"No."}}}`)
	}
	for stream, kind := range map[string]model.ErrorKind{
		failed("server_error"): model.Transient, failed("rate_limit_exceeded"): model.Busy,
		failed("invalid_prompt"): model.Rejected, failed("image_too_large"): model.Rejected,
		failed("context_length_exceeded"): model.Overflow, failed("insufficient_quota"): model.Misconfigured,
		event(`{"type":"error","code":"invalid_prompt","message":"No."}`):          model.Rejected,
		event(`{"type":"error","error":{"code":"context_length_exceeded"}}`):       model.Overflow,
		event(`{"type":"response.completed","response":{"status":"in_progress"}}`): model.Transient,
		event(`{"type":"response.cancelled"}`):                                     model.Transient,
		completed("")[:50]:                                                         model.Transient,
		"<html>":                                                                   model.Misconfigured,
	} {
		_, err := openai.Responses().Complete(t.Context(), replay(t, stream).request())
		if got, ok := errors.AsType[*model.Error](err); !ok || got.Kind != kind {
			t.Errorf("%s: got %#v, want kind %d", stream, err, kind)
		}
	}
}

func TestARefusalKeepsItsWords(t *testing.T) {
	reply := respond(t, replay(t, completed(`{"type":"message","content":[{"type":"refusal","refusal":"No."}]}`)).request())
	if reply.Stop != model.Refused || reply.Message.Text() != "No." {
		t.Errorf("got %+v", reply)
	}
}

func TestReasoningGoesBackOnlyWhereItCanBeRead(t *testing.T) {
	const message = `,{"type":"message","id":"msg_1","phase":"commentary","content":[{"text":"Hi"}]}`
	for _, c := range []struct{ encrypted, name, want string }{
		{"x", "m", `[["rs_1","msg_1"],["commentary"]]`}, {"", "m", `[[],["commentary"]]`}, {"x", "other", `[[],[]]`},
	} {
		s := replay(t, completed(`{"type":"reasoning","id":"rs_1","encrypted_content":"`+c.encrypted+`"}`+message))
		req := s.request(respond(t, s.request()).Message)
		req.Model.Name = c.name
		respond(t, req)
		if _, body, _ := s.sent(); gjson.Get(body, "[input.#.id,input.#.phase]").Raw != c.want {
			t.Errorf("%+v: sent %s", c, body)
		}
	}
}

func TestResponsesKeepsWithinTheServicesLimits(t *testing.T) {
	long := strings.Repeat("x", 65)
	server := providertest.NewServer(t, openaitest.Responses{}, providertest.Step{Text: "Done."})
	reply := respond(t, model.Request{
		Model:  model.Config{Name: "m", BaseURL: server.URL + "/v1/responses", MaxOutputTokens: 1, Options: []byte(`{"tool_choice":"auto"}`)},
		APIKey: providertest.Key, CacheKey: long,
		Messages: []model.Message{{Role: model.Assistant, Calls: []model.Call{call(long, "pay", "{}")}}, {Role: model.Tool, CallID: long}},
	})
	if reply.Message.Text() != "Done." {
		t.Errorf("got %+v", reply)
	}
}

func TestResponsesReadsNothingFromTheEnvironment(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"} {
		t.Setenv(name, "leaked")
	}
	s := replay(t, completed(""))
	respond(t, s.request())
	if r, _, _ := s.sent(); strings.Contains(fmt.Sprint(r.Header), "leaked") {
		t.Errorf("sent %v", r.Header)
	}
}

func TestCommentaryIsNotTheAnswerAndGoesBackInPlace(t *testing.T) {
	const (
		commentary = `{"type":"message","id":"msg_1","phase":"commentary","content":[{"text":"Let me see."}]}`
		answer     = `{"type":"message","id":"msg_2","phase":"final_answer","content":[{"text":"{}"}]}`
	)
	for _, c := range []struct {
		items, text, sent string
		stop              model.Stop
	}{
		{commentary + "," + answer, "{}", `["hi","Let me see.","{}"]`, model.Finished},
		{commentary, "", `["hi","Let me see."]`, model.Paused},
		{commentary + `,{"type":"function_call","call_id":"a","name":"pay"}`, "Let me see.", `["hi","Let me see."]`, model.Finished},
	} {
		s := replay(t, completed(c.items))
		reply := respond(t, s.request())
		respond(t, s.request(reply.Message))
		if _, body, _ := s.sent(); reply.Message.Text() != c.text || reply.Stop != c.stop || gjson.Get(body, "input.#.content.0.text").Raw != c.sent {
			t.Errorf("%s: got %+v, and sent %s", c.items, reply, body)
		}
	}
}
