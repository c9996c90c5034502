package mcp_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tarry-run/tarry/engine/agent"
)

func TestDataArrivesAsItsServerWroteIt(t *testing.T) {
	const rows = `{"z":[{"b":1.10,"a":9007199254740993}],"a":"\"<"}`
	eachServer(t, func(t *testing.T, serve func(sdk.ToolHandler) *server) {
		for _, c := range [][3]string{ // text, data and the result
			{"2", rows, "2\n" + rows},
			{`{"count":2}`, rows, `{"count":2}` + "\n" + rows},
			{`{"a": 1, "b": 2}`, `{"b":2,"a":1}`, `{"a": 1, "b": 2}`},
			{"2", `{"result":2}`, "2"},
			{"2", `{"result":2,"more":1}`, "2\n" + `{"result":2,"more":1}`},
			{"key", `{"\u00e9":"hush\u002dhush"}`, "key\n" + `{"é":"[redacted]"}`},
		} {
			got, err := serve(answers(sdk.CallToolResult{Content: text(c[0]), StructuredContent: json.RawMessage(c[1])}, nil)).run(t.Context())
			if err != nil || got.Content != c[2] {
				t.Errorf("got %q, %v; want %q", got.Content, err, c[2])
			}
		}
	})
}

func TestSchemasAndInstructionsArriveAsTheirServerWroteThem(t *testing.T) {
	const schema = `{"type":"object","properties":{"why":{},"answer":{"maximum":9223372036854775807}}}`
	s := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{Instructions: "Search first, hush-hush."})
	s.AddTool(&sdk.Tool{Name: "do", InputSchema: json.RawMessage(schema)}, answers(sdk.CallToolResult{}, nil))
	for _, stateless := range []bool{false, true} {
		web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s }, &sdk.StreamableHTTPOptions{Stateless: stateless}))
		t.Cleanup(web.Close)
		got, err := client.ListTools(t.Context(), agent.MCPServer{HTTP: agent.HTTP{URL: web.URL, BearerSecret: "KEY"}})
		if diff := cmp.Diff([]agent.MCPTool{{Name: "do", InputSchema: []byte(schema), Instructions: "Search first, [redacted]."}}, got); diff != "" {
			t.Error(err, diff)
		}
	}
}
