package sam_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/aws/awstest"
	"github.com/tarry-run/tarry/internal/host/stack"
	"github.com/tarry-run/tarry/internal/server/handler"
)

var isolatedAgent = agent.Files{
	"agent.yaml": []byte(`
model:
  provider: scripted
  script:
    - steps:
        - {call: {tool: spin, input: {}}, ignore_errors: true}
        - {call: {tool: hoard, input: {}}, ignore_errors: true}
        - {call: {tool: note, input: {}}}
policy: {default: allow}
packages: {notes: {grants: [memory]}, runaway: {timeout: 1s}}`),
	"packages/runaway/package.js": []byte(`
export const tools = [{name: "spin", description: "Spins.", inputSchema: {}, idempotent: false}];
export function execute() { for (;;) new Promise(() => { for (;;); }); }`),
	"packages/notes/package.js": []byte(`
export const tools = ["hoard", "note"].map((name) => ({name, description: "Notes.", inputSchema: {}, idempotent: true}));
export async function execute(tool, input, ctx) {
  if (tool === "hoard") for (const all = []; ;) all.push(new Uint8Array(1 << 20));
  return (await ctx.memory.write({scope: "bot", fact: "noted " + 6 * 7})).value.facts[0];
}
export const hooks = {"tools/post-execute": ({result}) => ({...result, content: "Seen: " + result.content})};`),
}

// The function is its own isolate, so its child must not start the Lambda runtime.
func TestPackagesRunAndRunAwayUnderTheEmulator(t *testing.T) {
	build := os.Getenv("TARRY_TEST_SAM_BUILD")
	if build == "" {
		t.Skip("needs the SAM CLI and the runtime interface emulator: run tests/sam/run")
	}
	name, tpl := awstest.New(t).Name, readTemplate(t)
	t.Setenv("TARRY_TABLE", "")
	t.Setenv("TARRY_BUCKET", "")
	s := open(t, stack.Config{AWS: true, Prefix: name})
	t.Setenv("AWS_LAMBDA_FUNCTION_TIMEOUT", "900") // with the emulator's 300, each step would go to a fresh wake
	var address string
	for resource, r := range tpl.Resources {
		if r.Properties.CodeURI == "functions/run" {
			address = emulate(t, filepath.Join(build, resource, "bootstrap"), tpl.variables(resource, name, os.Getenv("AWS_ENDPOINT_URL")))
		}
	}

	_, err := s.Engine.Push(t.Context(), "isolated", isolatedAgent)
	check(t, err)
	ref := engine.Ref{Session: "isolated"}
	_, err = s.Engine.Send(t.Context(), caller, ref, engine.TurnRequest{Input: []byte(`"Go"`), SessionFields: engine.SessionFields{Agent: "isolated"}})
	check(t, err)
	wake, err := json.Marshal(handler.SQSEvent(take(t, s.Queues.Runs)))
	check(t, err)
	response, err := http.Post("http://"+address+"/2015-03-31/functions/function/invocations", "application/json", bytes.NewReader(wake))
	check(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(t, err)

	messages, err := s.Engine.Messages(t.Context(), caller, ref, engine.Page{})
	check(t, err)
	var results string
	for _, m := range messages.Data {
		if m.Role == "tool" {
			results += m.Content + "\n"
		}
	}
	for _, want := range []string{"stopped at its deadline of 1000 ms", "out of memory", "Seen: noted 42"} {
		if !strings.Contains(results, want) {
			t.Errorf("run answered %s, and no result has %q:\n%s", answer, want, results)
		}
	}
}
