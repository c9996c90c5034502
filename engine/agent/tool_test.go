package agent_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine/agent"
)

func withSchema(schema string) string {
	return minimal + "tools: [{name: pay, go: true, input_schema: " + schema + "}]"
}

func payTool(t testing.TB) *agent.Tool {
	return &load(t, withSchema(`{
		properties: {amount: {type: number}, task: {type: string}, tags: {}, lines: {items: {$ref: "#/$defs/line"}}},
		$defs: {line: {properties: {sku: {pattern: "^a"}}, additionalProperties: false}}}`)).Tools[0]
}

func TestArgumentsAsModelsWriteThemAreMended(t *testing.T) {
	pay := payTool(t)
	for input, want := range map[string]string{
		"":                    "{}",
		" \n":                 "{}",
		"null":                "{}",
		`""`:                  "{}",
		`"{\"amount\": 1}"`:   `{"amount":1}`,
		`{"tags":{"Task":1}}`: `{"tags":{"Task":1}}`,

		`{ "task": "<é>", "amount": 12345678901234567890.10 }`: `{"task":"<é>","amount":12345678901234567890.10}`,
	} {
		if got, err := pay.Check(input); got != want || err != nil {
			t.Errorf("Check(%q) = %q, %v; want %q", input, got, err, want)
		}
	}
}

func TestBadArgumentsAreRefusedWithTheCause(t *testing.T) {
	pay := payTool(t)
	for _, c := range [][2]string{
		{`{"amount": 1`, "invalid arguments for pay: not valid JSON: it ends too soon"},
		{`{"amount": 1,}`, "not valid JSON"},
		{`{}{}`, "more text follows"},
		{`[1]`, "expected one JSON object"},
		{`"hello"`, "expected one JSON object"},
		{`{"task": 1, "amount": "1"}`, "amount: got string, want number; task: got number, want string"},
		{`{"lines":[{"c":1,"b":1,"a":1}]}`, "lines.0: additional properties 'a', 'b', 'c' not allowed"},
		{`{"amount":1,"\u0061mount":900}`, `the key "amount" appears twice`},
		{`{"amount":1,"Amount":900}`, `the key "Amount" must be spelt "amount"`},
		{`{"ta\u017f\u212a":1}`, `must be spelt "task"`},
		{`{"lines":[{"SKU":"b"}]}`, `lines.0: the key "SKU" must be spelt "sku"`},
		{"{\"task\":\"\xff\"}", "not valid UTF-8"},
		{`{"amount":1e999999999}`, "out of range"},
		{`{"amount":1e-99999999999999999999}`, "out of range"},
		{`{"amount":` + strings.Repeat("1", 200) + `}`, "longer than 128"},
		{`{"tags":` + strings.Repeat("[", 100_000), "more than 64 levels"},
		{`{"task":"` + strings.Repeat("a", 256<<10) + `"}`, "over the limit of 256 KiB"},
		{`{"lines":[{"sku":"` + strings.Repeat("b", 9000) + `"}]}`, "does not match pattern"},
		{`{"lines":[` + strings.Repeat(`{"a":1},`, 99) + `{"a":1}]}`, "and 95 more"},
	} {
		_, err := pay.Check(c[0])
		wantError(t, err, c[1])
		if size := len(fmt.Sprint(err)); size > 500 {
			t.Errorf("%s: the error is %d bytes", c[1], size)
		}
	}
}

func TestASchemaLoadsNoOtherDocument(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(path, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{server.URL, "file://" + filepath.ToSlash(path), "schema.json"} {
		for _, keyword := range []string{"$ref", "$schema"} {
			_, err := tryLoad(withSchema(fmt.Sprintf("{%s: %q}", keyword, address)))
			wantError(t, err, "input_schema: not a valid JSON Schema")
		}
	}
}

func FuzzCheck(f *testing.F) {
	pay := payTool(f)
	f.Add(`{"amount": 1.5e3, "lines": [{"sku": "a"}], "tags": {"a": [null, true]}}`)
	f.Add(`"{\"task\": \"\\u00e9\"}"`)
	f.Fuzz(func(t *testing.T, input string) {
		checked, err := pay.Check(input)
		if err != nil {
			return
		}
		var decoded struct{ Task string }
		if again, _ := pay.Check(checked); again != checked || checked[0] != '{' || json.Unmarshal([]byte(checked), &decoded) != nil {
			t.Fatalf("%q gave %q, then %q", input, checked, again)
		}
	})
}
