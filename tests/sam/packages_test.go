package sam_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/server/handler"
	"github.com/tarry-run/tarry/tests/sam/samlocal"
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
func TestPackagesRunAndRunAwayInTheBuiltFunction(t *testing.T) {
	s, bootstrap, variables := deployed(t, "RunFunction")
	run, err := samlocal.Emulate(t.Context(), os.Getenv("TARRY_TEST_EMULATOR"), bootstrap, variables)
	check(t, err)
	defer func() {
		if log := run.Stop(); t.Failed() {
			t.Log(log)
		}
	}()

	_, err = s.Engine.Push(t.Context(), "isolated", isolatedAgent)
	check(t, err)
	ref := engine.Ref{Session: "isolated"}
	turn, err := s.Engine.Send(t.Context(), caller, ref, engine.TurnRequest{Input: []byte(`"Go"`), SessionFields: engine.SessionFields{Agent: "isolated"}})
	check(t, err)
	wake, err := json.Marshal(handler.SQSEvent(take(t, s.Queues.Runs)))
	check(t, err)
	answer, err := run.Invoke(t.Context(), wake)
	check(t, err)
	if turn, err = s.Engine.Turn(t.Context(), caller, ref, turn.ID, 0); turn.Status != "completed" {
		t.Errorf("run answered %s and left %+v, %v", answer, turn, err)
	}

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
