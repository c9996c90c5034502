package agent_test

import (
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine/agent"
)

func TestJudge(t *testing.T) {
	const (
		large = "{match: refund, when: {properties: {amount: {exclusiveMinimum: 100}}}}"
		rush  = "{match: refund, when: {properties: {rush: {const: false}}}}"
	)
	for _, c := range []struct {
		policy, tool, input string
		want                agent.Verdict
	}{
		{"", "refund", `{"order":"17"}`, agent.Ask},
		{"default: allow", "refund", `{"order":"17"}`, agent.Allow},
		{"default: deny", "refund", `{"order":"17"}`, agent.Deny},
		{"default: deny", "lookup", `{}`, agent.Allow},
		{"ask: ['*']", "lookup", `{}`, agent.Ask},
		{"allow: [payment]", "refund", `{"order":"17"}`, agent.Allow},
		{"allow: ['refund:order/1?']", "refund", `{"order":"17"}`, agent.Allow},
		{"allow: ['payment:order/1.']", "refund", `{"order":"17"}`, agent.Ask},
		{"allow: ['payment:order/17']", "refund", `{"order":"17\n"}`, agent.Ask},
		{"ask: [refund], allow: [refund]", "refund", `{"order":"17"}`, agent.Ask},
		{"deny: ['re*'], ask: [" + large + "]", "refund", `{"order":"17","amount":500}`, agent.Deny},
		{"deny: ['payment:order/internal-*']", "refund", `{"order":"internal-a/b\nc"}`, agent.Deny},
		{"deny: ['payment:order/17']", "refund", `{"order":1.70e1}`, agent.Deny},
		{"allow: [refund], ask: [" + large + "]", "refund", `{"order":"17","amount":100}`, agent.Allow},
		{"allow: [refund], ask: [" + large + "]", "refund", `{"order":"17","amount":100.00000000000000000001}`, agent.AskWhen},
		{"ask: [refund, " + large + "]", "refund", `{"order":"17","amount":500}`, agent.AskWhen},
		{"deny: [" + large + "]", "refund", `{"order":"17","amount":5}`, agent.Ask},
		// A rule cannot tell what a tool would make of "Rush", so it assumes the worst.
		{"allow: [" + rush + "]", "refund", `{"order":"17","rush":false}`, agent.Allow},
		{"allow: [" + rush + "]", "refund", `{"order":"17","Rush":true}`, agent.Ask},
		{"deny: [" + rush + "]", "refund", `{"order":"17","rush":true,"Rush":false}`, agent.Deny},
	} {
		a := load(t, shop+"policy: {"+c.policy+"}")
		tool, _ := a.Tool(c.tool)
		request, err := tool.Request(c.input)
		if got := a.Judge(tool, request); got != c.want || err != nil {
			t.Errorf("{%s} on %s %s: %v, %v; want %v", c.policy, c.tool, c.input, got, err, c.want)
		}
	}
}

func TestRulesReachAnotherAgentsToolsButTheDefaultDoesNot(t *testing.T) {
	policy := load(t, shop+"policy: {deny: [shell], default: deny}").Policy
	for tool, want := range map[string]agent.Verdict{"shell": agent.Deny, "search": agent.Unmatched} {
		if got := policy.Match(agent.Request{Tool: tool, Type: tool, Input: "{}"}); got != want {
			t.Errorf("%s: %v, want %v", tool, got, want)
		}
	}
}

func TestAResourceNeedsItsArguments(t *testing.T) {
	refund, _ := load(t, shop).Tool("refund")
	for _, input := range []string{`{}`, `{"order":null}`, `{"order":["internal-1"]}`, `{"order":{}}`} {
		_, err := refund.Request(input)
		wantError(t, err, `"order" is required`)
	}
	want := agent.Request{Tool: "refund", Type: "payment", Resource: "order/{amount}", Input: `{"order":"{amount}"}`}
	if got, err := refund.Request(want.Input); got != want || err != nil {
		t.Errorf("request = %+v, %v", got, err)
	}
}

func TestARuleTooCostlyToCheckCountsAgainstTheCall(t *testing.T) {
	const rule = `[{match: t, when: {properties: {a: {$ref: "#/$defs/x"}}, $defs: {x: {allOf: [{items: {$ref: "#/$defs/x"}}, {items: {$ref: "#/$defs/x"}}]}}}}]`
	request := agent.Request{Tool: "t", Input: `{"a":` + strings.Repeat("[", 60) + strings.Repeat("]", 60) + "}"}
	for list, want := range map[string]agent.Verdict{"deny": agent.Deny, "allow": agent.Unmatched} {
		a := load(t, "model: {provider: scripted}\npolicy: {"+list+": "+rule+"}")
		if got := a.Policy.Match(request); got != want {
			t.Errorf("%s: got %v, want %v", list, got, want)
		}
	}
}
