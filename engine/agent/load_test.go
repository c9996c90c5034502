package agent_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
)

const (
	minimal = "model: {provider: scripted}\n"
	shop    = minimal + `tools:
  - {name: lookup, go: true, read_only: true}
  - name: refund
    go: true
    input_schema: {properties: {order: {}, amount: {type: number}}}
    permission: {type: payment, resource: "order/{order}"}
`
)

func tryLoad(text string) (*agent.Agent, error) {
	return agent.Load("shop", agent.Files{"agent.yaml": []byte(text)})
}

func load(t testing.TB, text string) *agent.Agent {
	t.Helper()
	a, err := tryLoad(text)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v\nwant it to have %s", err, want)
	}
}

func TestDefaults(t *testing.T) {
	a := load(t, shop+"policy:\nlimits:\n")
	lookup, _ := a.Tool("lookup")
	got := []any{a.Model.ContextWindow, a.Limits, a.Policy.ApprovalTimeout, lookup.Timeout, lookup.Idempotent}
	want := []any{128000, agent.Limits{Steps: 200, ToolCalls: 1000, PendingApprovals: 64, Tokens: 50_000_000, Depth: 8, Children: 256}, time.Duration(0), 30 * time.Second, true}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryKeyIsRead(t *testing.T) {
	a := load(t, `
description: Helps
instructions: Be kind.
model:
  provider: openai-compatible
  name: qwen3
  base_url: http://127.0.0.1:8080/v1
  api_key_secret: prod/OpenAICompatibleModelKey2
  context_window: 32_000
  max_output_tokens: 4096
  price: {input: 3, output: 15, cache_read: .3, cache_write: 0}
  options: {temperature: 0.10, seed: 12345678901234567890123, stop: ["<end>", ~, 2026-01-02, no, True]}
tools:
  - &first {name: a, description: A, http: {url: "https://example.com/a?v=1", bearer_secret: KEY}, idempotent: yes, timeout: 12m}
  - {<<: *first, name: b}
policy: {approval_timeout: 1d12h}
limits: {steps: 1, tool_calls: 2, pending_approvals: 3}
`)
	b, _ := a.Tool("b")
	got := []any{a.Description, a.Instructions, a.Model, b.Description, *b.HTTP, b.Idempotent, b.Timeout, a.Policy.ApprovalTimeout, a.Limits}
	want := []any{
		"Helps", "Be kind.",
		model.Config{
			Provider: "openai-compatible", Name: "qwen3", BaseURL: "http://127.0.0.1:8080/v1",
			APIKeySecret: "prod/OpenAICompatibleModelKey2", ContextWindow: 32000, MaxOutputTokens: 4096,
			Timeout: 10 * time.Minute,
			Price:   &model.Price{Input: 3, Output: 15, CacheRead: new(0.3), CacheWrite: new(0.0)},
			Options: []byte(`{"temperature":0.10,"seed":12345678901234567890123,"stop":["<end>",null,"2026-01-02","no",true]}`),
		},
		"A", agent.HTTP{URL: "https://example.com/a?v=1", BearerSecret: "KEY"}, true, 12 * time.Minute,
		36 * time.Hour, agent.Limits{Steps: 1, ToolCalls: 2, PendingApprovals: 3, Tokens: 50_000_000, Depth: 8, Children: 256},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestToolsAndSchemaKeysKeepTheirWrittenOrder(t *testing.T) {
	want := []model.ToolSpec{
		{Name: "lookup", InputSchema: []byte(`{"type":"object","properties":{}}`)},
		{Name: "refund", InputSchema: []byte(`{"type":"object","properties":{"order":{},"amount":{"type":"number"}}}`)},
	}
	var got []model.ToolSpec
	for _, tool := range load(t, shop).Tools[:2] {
		got = append(got, model.ToolSpec{Name: tool.Name, InputSchema: tool.InputSchema})
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheGenerationFollowsTheContentAlone(t *testing.T) {
	want := load(t, shop).Generation
	for path, text := range map[string]string{
		"agent.yml":  "\ufeff" + shop,
		"Agent.YAML": strings.ReplaceAll(shop, "\n", "\r\n"),
		"agent.yaml": strings.ReplaceAll(shop, "\n", "\r"),
	} {
		a, err := agent.Load("other", agent.Files{path: []byte(text), "notes.txt": nil})
		if err != nil || a.Generation != want {
			t.Errorf("%s: %+v, %v", path, a, err)
		}
	}
	if !strings.HasPrefix(want, "gen_") || load(t, minimal).Generation == want {
		t.Errorf("generation = %s", want)
	}
}

func TestAProblemNamesItsLineFieldAndCause(t *testing.T) {
	tool := func(keys string) string { return minimal + "tools: [{name: a, " + keys + "}]" }
	scene := func(keys string) string { return "model: {provider: scripted, script: [{" + keys + "}]}" }
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range [][2]string{
		{"# nothing\n", "shop/agent.yaml:1: the file is empty"},
		{"- a", "expected a mapping"},
		{"description: x", ":1: model is required"},
		{minimal + "instruction: x", `:2: instruction: unknown key; did you mean "instructions"?`},
		{minimal + "colour: x", "expected one of builtins, "},
		{minimal + minimal, `:2: the key "model" was already given on line 1`},
		{"model:\n  provider: scripted\n\tname: x", ":3: indented with a tab"},
		{"```yaml\n" + minimal + "```", ":1: remove this Markdown code fence"},
		{"description:\u00a0x\n" + minimal, ":1: a no-break space"},
		{"model: {provider: ｓｃｒｉｐｔｅｄ}", "ASCII letters"},
		{minimal + "policy: {deny: [" + strings.Repeat("a,", 1025) + "]}", "1025 entries are over the limit of 1024"},
		{minimal + "description: a: b", ":2: not valid YAML"},
		{minimal + "---\n" + minimal, ":2: a second YAML document"},
		{minimal + "instructions: !include a.md", "the tag !include is not supported"},
		{"\xff\xfem\x00", "UTF-16"},
		{minimal + "description: caf\xe9", "line 2 is not valid UTF-8"},
		{bomb, "with its aliases expanded"},
		{"model: &m {options: *m}", "an alias contains itself"},
		{strings.Repeat("#", 1<<20+1), "over the limit of 1 MiB"},
		{"model: {provider: OpenAI_compatible}", `did you mean "openai-compatible"?`},
		{"model: {provider: openai-compatible, name: x}", "model: base_url is required"},
		{"model: {provider: x, timeout: 15m}", "model.timeout: "},
		{"model: {provider: x, fallback_after: soon}", "model.fallback_after: "},
		{"model: {provider: x, max_concurrency: 0}", "model.max_concurrency: "},
		{"model: {provider: x, max_concurrency: -1}", "model.max_concurrency: "},
		{"model: {provider: x, max_concurrency: 2001}", "model.max_concurrency: "},
		{"model: {provider: x, max_concurrency: many}", "model.max_concurrency: "},
		{"model: {provider: x, fallback: [{name: y}]}", "model.fallback[0]: provider is required"},
		{"model: {provider: x, fallback: [{provider: y, fallback: []}]}", "model.fallback[0].fallback: unknown key"},
		{"model: {provider: x, fallback: [" + strings.Repeat("{provider: y},", 9) + "]}", "over the limit of 8"},
		{"model: {provider: x, headers: [a]}", "model.headers: expected a mapping"},
		{"model: {provider: x, headers: {'a b': c}}", "not the name of a header"},
		{"model: {provider: x, headers: {Authorization: c}}", "name a key with api_key_secret"},
		{"model: {provider: x, headers: {a: b, A: c}}", "given twice"},
		{`model: {provider: x, headers: {a: "b\nc"}}`, "one line of ASCII"},
		{"model: {provider: x, price: {input: -1, output: 1}}", "model.price.input: expected an amount"},
		{minimal + "limits: {steps: 0}", "limits.steps: expected a whole number"},
		{minimal + "limits: {steps: 010}", "plain decimal number"},
		{minimal + "tools: {a: b}", "tools: expected a list, got a mapping"},
		{shop + "  - {name: refund, go: true}", `:8: tools[2]: there is already a tool named "refund"`},
		{minimal + "tools: [{name: a b, go: true}]", `tools[0].name: "a b" is not allowed`},
		{tool("go: false"), "exactly one of http"},
		{tool("go: true, read_only: maybe"), "expected true or false"},
		{tool("go: true, timeout: 30"), "30 has no unit; write 30s"},
		{tool("go: true, timeout: soon"), "expected a duration"},
		{tool("go: true, timeout: 13m"), "over the limit of 12m"},
		{tool("http: {url: 'example.com/a'}"), "tools[0].http.url: expected a URL"},
		{tool("http: {url: 'http://example.com', bearer_secret: $KEY}"), "with no $"},
		{tool("go: true, input_schema: {type: string}"), "must be object"},
		{tool("go: true, input_schema: {properties: {a: {type: text}}}"), "properties.a.type: got string, want array, or properties.a.type: value must be one of"},
		{tool("go: true, input_schema: {title: " + strings.Repeat("a", 64<<10) + "}"), "over the limit of 64 KiB"},
		{tool("go: true, input_schema: {require: [a]}"), `did you mean "required"?`},
		{tool("go: true, input_schema: {properties: {id: {}}}, permission: {resource: '{ID}'}"), `did you mean "id"?`},
		{shop + "policy: {deny: [refnud]}", `policy.deny[0]: "refnud" matches no tool or permission type; did you mean "refund"?`},
		{shop + "policy: {deny: ['Payment:*']}", `did you mean "payment"?`},
		{shop + "policy: {deny: ['payment:orders/*']}", "can never match"},
		{shop + "policy: {deny: ['lookup:order/1']}", "can never match"},
		{shop + "policy: {deny: ['order/*']}", "is not TOOL, TYPE or TYPE:RESOURCE"},
		{shop + "policy: {allow: [{match: refund, when: }]}", "when: expected a JSON Schema"},
		{shop + "policy: {allow: [{match: refund, when: {amount: {maximum: 1}}}]}", "not a JSON Schema keyword"},
		{shop + "policy: {allow: [{match: refund, when: {properties: {amuont: {maximum: 1}}}}]}", `did you mean "amount"?`},
		{shop + "policy: {default: alow}", `did you mean "allow"?`},
		{scene("when: '(', say: x"), "model.script[0].when: error parsing regexp"},
		{scene("say: '{{order}}'"), "{{order}} is not input"},
		{scene("say: {{input}}"), "put a {{placeholder}} in quotes"},
		{scene("steps: [{say: a}, {say: b}]"), "nothing can follow it"},
		{scene("steps: [{call: {input: {}}}]"), "steps[0].call: tool is required"},
	} {
		_, err := tryLoad(c[0])
		wantError(t, err, c[1])
	}
}

func TestProblemsAreReportedTogether(t *testing.T) {
	_, err := tryLoad("policy: {default: never}\nmodle: {provider: scripted}\nlimits: {steps: many}\n")
	want := `shop/agent.yaml:1: policy.default: unknown value "never"; expected one of allow, ask, deny
shop/agent.yaml:2: modle: unknown key; did you mean "model"?
shop/agent.yaml:3: limits.steps: expected a plain decimal number, such as 17 or 0.5`
	if diff := cmp.Diff(want, fmt.Sprint(err)); diff != "" {
		t.Error(diff)
	}
}

func TestAPastedKeyIsRefusedAndNotRepeated(t *testing.T) {
	for _, entry := range []string{
		"api_key_secret: sk-ant-hush", "api_key_secret: hush4f9Kq2Lm8Zx7Pw3Rt6Yv", "api_key_secret: hush==",
		"api_key: hush", "base_url: 'https://me:hush@example.com'", "base_url: 'https://me:hush%@example.com'",
	} {
		if _, err := tryLoad("model: {provider: mine, " + entry + "}"); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: %v", entry, err)
		}
	}
}

func TestReadDir(t *testing.T) {
	dir := t.TempDir()
	write := func(name string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(minimal), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(".env")
	if _, err := agent.ReadDir(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("without agent.yaml: %v", err)
	}
	write("Agent.YML")
	if files, err := agent.ReadDir(dir); len(files) != 1 || string(files["agent.yaml"]) != minimal {
		t.Errorf("files = %q, %v", files, err)
	}
	write("agent.yaml")
	_, err := agent.ReadDir(dir)
	wantError(t, err, "both Agent.YML and agent.yaml")
}

func FuzzLoad(f *testing.F) {
	f.Add(shop + `policy: {ask: [{match: "pay*:order/?", when: {required: [amount]}}], approval_timeout: 1d}`)
	f.Add("model: &m {provider: scripted, options: {<<: {a: .5}}, script: [{when: (a), steps: [{call: {tool: a, input: {b: '{{1}}'}}}]}]}")
	f.Fuzz(func(t *testing.T, text string) {
		a, err := tryLoad(text)
		if _, again := tryLoad(text); fmt.Sprint(again) != fmt.Sprint(err) {
			t.Fatalf("first %v, then %v", err, again)
		}
		for i := 0; err == nil && i < len(a.Tools); i++ {
			tool := &a.Tools[i]
			_, _ = tool.Check(`{"order":1}`)
			if request, _ := tool.Request(`{"order":1}`); a.Judge(tool, request) == agent.Unmatched {
				t.Fatal("no verdict")
			}
		}
	})
}
