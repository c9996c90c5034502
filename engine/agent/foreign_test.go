package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine/agent"
)

func serverTool(t *testing.T, schema string) *agent.Tool {
	t.Helper()
	a, skipped := load(t, minimal+`mcp: [{name: s, url: "http://s.test"}]`).WithMCP([]agent.MCPTool{{Server: "s", Name: "t", InputSchema: []byte(schema)}})
	if len(skipped) > 0 {
		t.Fatalf("%.200s: %v", schema, skipped)
	}
	tool, _ := a.Tool("s__t")
	return tool
}

func TestSchemasAsServersWriteThemLoad(t *testing.T) {
	const dated = `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{"a":{"type":"string","format":"date","nullable":true}}}`
	described := `{"type":"object","description":"` + strings.Repeat("a", 200<<10) + `","required":["a"]}`
	for _, c := range [][4]string{ // a schema, what the model is shown, good arguments and bad
		{described, described, `{"a":1}`, `{}`},
		{`{"anyOf":[{"required":["b"]},{"required":["a"]}]}`, `{"type":"object","anyOf":[{"required":["b"]},{"required":["a"]}]}`, `{"a":1}`, `{}`},
		{`{"type":["object","null"],"required":["a"]}`, `{"type":"object","required":["a"]}`, `{"a":1}`, `{}`},
		{`{"type":"object","properties":[],"required":null,"description":null,"maxProperties":"1"}`, `{"type":"object","properties":{},"maxProperties":1}`, `{}`, `{"a":1,"b":2}`},
		{`{"$schema":"https://spec.openapis.org/oas/3.1/dialect/base","required":["a","a"]}`, `{"type":"object","required":["a"]}`, `{"a":1}`, `{}`},
		{
			`{"properties":{"z":{"type":"int","minimum":0,"exclusiveMinimum":true,"required":true},"a":{"type":"any","examples":1}}}`,
			`{"type":"object","properties":{"z":{"type":"integer","exclusiveMinimum":0},"a":{"examples":[1]}},"required":["z"]}`, `{"z":1}`, `{"z":0}`,
		},
		{
			`{"properties":{"p":{"$id":"#/properties/p","items":[{"type":"number"}],"additionalItems":false}}}`,
			`{"type":"object","properties":{"p":{"prefixItems":[{"type":"number"}],"items":false}}}`, `{"p":[1]}`, `{"p":[1,2]}`,
		},
		{
			`{"properties":{"a":{"$ref":"#/components/A"},"b":{"$ref":"#/$defs/b.c"},"c":{"$ref":"http://s.test/c"}},"$defs":{"b.c":{"type":"number"}}}`,
			`{"type":"object","properties":{"a":{},"b":{"$ref":"#/$defs/b.c"},"c":{}},"$defs":{"b.c":{"type":"number"}}}`, `{"a":1}`, `{"b":"x"}`,
		},
		{`{"type":"object","properties":{"a":{"type":"string","nullable":true}}}`, `{"type":"object","properties":{"a":{"type":"string","nullable":true}}}`, `{"a":null}`, `{"a":1}`},
		{dated, dated, `{"a":null}`, `{"a":"soon"}`},
	} {
		tool := serverTool(t, c[0])
		if string(tool.InputSchema) != c[1] {
			t.Errorf("got %.300s, want %.300s", tool.InputSchema, c[1])
		}
		if got, err := tool.Check(c[2]); got != c[2] {
			t.Errorf("%.300s on %s: got %s, %v", c[0], c[2], got, err)
		}
		if _, err := tool.Check(c[3]); err == nil {
			t.Errorf("%.300s takes %s", c[0], c[3])
		}
	}
}

func TestSlipsWithOneMeaningAreMended(t *testing.T) {
	tool := serverTool(t, `{"required":["q"],"properties":{
		"q":{"type":"string"}, "limit":{"type":"integer"}, "on":{"type":"boolean"}, "tags":{"type":"array","items":{"type":"string"}},
		"maybe":{"anyOf":[{"type":"array","items":{"$ref":"#/$defs/line"}},{"type":"null"}]}, "either":{"type":["string","number"]},
		"map":{"additionalProperties":{"type":"number"}}, "pair":{"prefixItems":[{"type":"number"},{"type":"string"}]},
		"ring":{"$ref":"#/$defs/ring"}, "line":{"allOf":[{"$ref":"#/$defs/line"}]},
		"two":{"anyOf":[{"properties":{"a":{"type":"number"}}},{"properties":{"b":{"type":"number"}}}]}},
		"$defs":{"ring":{"$ref":"#/$defs/ring"},"line":{"type":"object","properties":{"n":{"type":"number"},"note":{"type":"string"}}}}}`)
	for input, want := range map[string]string{ // "" for a refusal
		`"limit":null`:           `"q":"1"`,
		`"limit":"null"`:         `"q":"1"`,
		`"tags":"[\"green\"]"`:   `"tags":["green"],"q":"1"`,
		`"on":"True"`:            `"on":true,"q":"1"`,
		`"pair":["1","2"]`:       `"pair":[1,"2"],"q":"1"`,
		`"map":{"\ud800":" 1 "}`: `"map":{"\ud800":1},"q":"1"`,

		`"limit":"12345678901234567890123","either":"1","maybe":null`: `"limit":12345678901234567890123,"either":"1","maybe":null,"q":"1"`,
		`"maybe":"[{\"z\":1e2,\"note\":null,\"n\":\"0.10\"}]"`:        `"maybe":[{"z":1e2,"n":0.10}],"q":"1"`,
		`"line":"\"{\\\"note\\\":\\\"null\\\"}\""`:                    `"line":{"note":"null"},"q":"1"`,

		`"limit":"1.5"`: "", `"limit":"007"`: "", `"limit":""`: "", `"on":"1"`: "", `"tags":"green"`: "", `"tags":[null]`: "", `"map":{"a":null}`: "",
		`"line":"{\"n\":1,\"n\":2}"`: "", `"line":"{\"N\":1}"`: "", `"two":{"a":"1","b":"2"}`: "", `"ring":{}`: "",
	} {
		got, err := tool.Check(`{` + input + `,"q":"1"}`)
		if (err != nil) != (want == "") || err == nil && got != "{"+want+"}" {
			t.Errorf("%s: got %s, %v; want %s", input, got, err, want)
		}
	}
	_, err := tool.Check(`{"q":null}`)
	wantError(t, err, "q: got null, want string")
}

func TestAMatchThatIsGivenUpCountsAgainstTheCall(t *testing.T) {
	request := agent.Request{Tool: "pay", Input: `{"a":"` + strings.Repeat("a", 80) + `!"}`}
	for list, want := range map[string]agent.Verdict{"deny": agent.Deny, "ask": agent.AskWhen, "allow": agent.Unmatched} {
		a := load(t, minimal+fmt.Sprintf(`policy: {%s: [{match: pay, when: {properties: {a: {pattern: "^(?=a)(a|aa)+$"}}}}]}`, list))
		if got := a.Policy.Match(request); got != want {
			t.Errorf("%s: got %v", list, got)
		}
	}
}
