package strict_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/bedrock/bedrocktest"
	"github.com/tarry-run/tarry/internal/provider/providertest"
	"github.com/tarry-run/tarry/internal/provider/strict"
)

func TestMain(m *testing.M) {
	bedrocktest.UseDummyCredentials()
	os.Exit(m.Run())
}

const closed = `{"type":"object","properties":{"zed":{"type":"string"},"a":{"type":"integer"}},"required":["zed","a"],"additionalProperties":false}`

var done = providertest.Step{Text: "Done."}

func user(text string) model.Message {
	return model.Message{Role: model.User, Parts: model.TextParts(text)}
}

// exchange sends req until the steps are played, and returns the last reply.
func exchange(t *testing.T, m strict.Model, req model.Request, steps ...providertest.Step) (model.Reply, []providertest.Prompt) {
	t.Helper()
	server := providertest.NewServer(t, m.Wire, steps...)
	options := req.Model.Options
	req.Model, req.APIKey = m.Config(server.URL), providertest.Key
	req.Model.Options, req.Messages = options, append([]model.Message{user("Hi.")}, req.Messages...)
	reply, err := m.Complete(t.Context(), req)
	if err != nil {
		t.Fatalf("%s: %v", m.Name, err)
	}
	return reply, server.Prompts()
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestARootThatCombinesSchemasBecomesOneObject(t *testing.T) {
	for given, want := range map[string]string{
		`{"anyOf":[{"properties":{"z":{"const":1},"b":{}},"required":["z","b"]},{"properties":{"z":{"const":2},"a":{}},"required":["z"]}]}`: `{"type":"object","properties":{"z":{"anyOf":[{"const":1},{"const":2}]},"b":{},"a":{}},"required":["z"]}`,
		`{"type":"object","properties":{"z":{},"a":{}},"oneOf":[{"required":["z"]},{"required":["a"]}]}`:                                    `{"type":"object","properties":{"z":{},"a":{}}}`,
		`{"allOf":[{"$ref":"#/$defs/A"},{"required":["a"]}],"$defs":{"A":{"properties":{"z":{}},"required":["z"]}}}`:                        `{"$defs":{"A":{"properties":{"z":{}},"required":["z"]}},"type":"object","properties":{"z":{}},"required":["z","a"]}`,
	} {
		for _, m := range strict.Models {
			_, prompts := exchange(t, m, model.Request{Tools: []model.ToolSpec{{Name: "t", InputSchema: []byte(given)}}}, done)
			if body := string(prompts[0].Body); !strings.Contains(body, want) || !strings.Contains(body, "must also pass") {
				t.Errorf("%s: want %s, and the rest in the description, in %s", m.Name, want, body)
			}
		}
	}
}

func TestASchemaThatIsRefusedAllTheSameIsLoosened(t *testing.T) {
	const schema = `{"type":"object","properties":{"z":{"type":"string","format":"odd"},"tags":{"type":"array"}}}`
	refusal := providertest.Step{Fault: providertest.Invalid, Text: "Invalid schema for function 't': array schema missing items"}
	for _, m := range strict.Models {
		_, prompts := exchange(t, m, model.Request{Tools: []model.ToolSpec{{Name: "t", InputSchema: []byte(schema)}}}, refusal, done)
		equal(t, m.Name, strings.Contains(string(prompts[1].Body), `{"type":"object","properties":{"z":{"type":"string"},"tags":{}}}`), true)
	}
}

func TestStructuredOutputIsUsedWhereItCanBe(t *testing.T) {
	for i, path := range []string{
		"output_config.format.schema", "text.format.schema", "response_format.json_schema.schema", "outputConfig.textFormat.structure.jsonSchema.schema",
	} {
		m := strict.Models[i]
		field, _, _ := strings.Cut(path, ".")
		sent := func(req model.Request, steps ...providertest.Step) (schemas []string) {
			_, prompts := exchange(t, m, req, steps...)
			for _, p := range prompts {
				schemas = append(schemas, gjson.GetBytes(p.Body, path).String())
			}
			return schemas
		}
		req := model.Request{OutputSchema: []byte(closed)}
		equal(t, m.Name+", refused", sent(req, providertest.Step{Fault: providertest.Invalid, Text: "No."}, done), []string{closed, ""})
		equal(t, m.Name+", an open object", sent(model.Request{OutputSchema: []byte(`{"type":"object","properties":{}}`)}, done), []string{""})

		req.Model.Options = fmt.Appendf(nil, `{%q:{"effort":"low"}}`, field)
		if m.Provider == "openai-compatible" {
			equal(t, "beside the user's format", sent(req, done), []string{""})
			equal(t, "beside tools", sent(model.Request{OutputSchema: []byte(closed), Tools: []model.ToolSpec{{Name: "t"}}}, done), []string{""})
			continue
		}
		_, prompts := exchange(t, m, req, done)
		equal(t, m.Name+", the user's option", gjson.GetBytes(prompts[0].Body, field+".effort").Str, "low")
		equal(t, m.Name+", the schema beside it", gjson.GetBytes(prompts[0].Body, path).String(), closed)
	}
}

func TestABlankReplyToTextAfterAResultIsFollowedUp(t *testing.T) {
	for _, m := range []strict.Model{strict.Models[0], strict.Models[3]} {
		req := model.Request{Messages: []model.Message{
			{Role: model.Assistant, Calls: []model.Call{{ID: "a", Name: "t", Input: "{}"}}}, {Role: model.Tool, CallID: "a"}, user("A note."),
		}}
		reply, first := exchange(t, m, req, providertest.Step{})
		equal(t, "stop", reply.Stop, model.Paused)
		req.Messages = append(req.Messages, reply.Message)
		reply, second := exchange(t, m, req, providertest.Step{})
		equal(t, "a second blank", reply.Stop, model.Finished)
		equal(t, "items", second[0].Items,
			append(first[0].Items, providertest.Said(model.Assistant, "(no text)"), providertest.Said(model.User, "Continue.")))
	}
}

func TestWhatAServiceHasSignedKeepsItsCharacters(t *testing.T) {
	var body json.RawMessage
	m := strict.Models[0]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewDecoder(r.Body).Decode(&body)
		m.Wire.Play(w, providertest.Prompt{}, done)
	}))
	defer server.Close()
	signed := &model.Native{Source: "anthropic", Data: `{"blocks":[{"type":"thinking","thinking":"","signature":"s"},{"type":"text","text":"So."}]}`}
	_, err := m.Complete(t.Context(), model.Request{
		Model: m.Config(server.URL), Messages: []model.Message{user("a\x00"), {Role: model.Assistant, Native: signed}, user("b\x00")},
	})
	equal(t, "error", err, nil)
	equal(t, "texts", gjson.GetBytes(body, "[messages.0.content.0.text,messages.2.content.0.text]").Value(), []any{"a\x00", "b\uFFFD"})
}

func TestHeadersAreSentAndNoSecretReachesAnError(t *testing.T) {
	for _, m := range strict.Models[:4] {
		echo := func(w http.ResponseWriter, r *http.Request) {
			equal(t, m.Name+": the header", r.Header.Get("X-Gate"), "Bearer hush-header")
			if m.Provider == "bedrock" && !strings.Contains(r.Header.Get("Authorization"), "x-gate") {
				t.Error("the header is not signed")
			}
			m.Wire.Refuse(w, fmt.Sprint(r.URL, r.Header, " the token hush-header"))
		}
		for _, handler := range []http.HandlerFunc{echo, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }} {
			server := httptest.NewServer(handler)
			for _, query := range []string{"", "?key=hush", "?z=1&key=hush%2Fquery/0123"} {
				req := model.Request{Model: m.Config(strings.Replace(server.URL, "//", "//hush:hush@", 1)), Messages: []model.Message{user("Hi.")}}
				req.Model.BaseURL, req.Model.Headers = req.Model.BaseURL+query, map[string]string{"X-Gate": "Bearer hush-header"}
				if _, err := m.Complete(t.Context(), req); err == nil || strings.Contains(err.Error(), "hush") {
					t.Errorf("%s%s: got %v", m.Name, query, err)
				}
			}
			server.Close()
		}
	}
}
