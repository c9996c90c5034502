package agent_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/schema"
	"github.com/tarry-run/tarry/internal/js/pack"
)

func tryOpen(text string) (*agent.Agent, error) {
	return agent.Open("shop", agent.Files{"agent.yaml": []byte(text)}, nil)
}

func TestOpenReadsWhatLoadReads(t *testing.T) {
	files, err := agent.ReadDir("../../agents/support")
	check(t, err)
	files["Skills/Tone/skill.md"] = []byte("\ufeff---\r\ndescription: How we write\r\n---\r\n")
	files["skills/Tone/.env"] = []byte("KEY=1")
	loaded, err := agent.Load("support", files)
	check(t, err)
	opened, err := agent.Open("support", files, nil)
	check(t, err)
	if diff := cmp.Diff(loaded, opened, cmpopts.EquateEmpty(), cmp.Exporter(func(reflect.Type) bool { return true }),
		cmpopts.IgnoreTypes(&schema.Schema{}), cmp.Transformer("pattern", (*regexp.Regexp).String)); diff != "" {
		t.Error(diff)
	}
}

func TestOpenKeepsAValueThatBreaksARuleOfPush(t *testing.T) {
	long := strings.Repeat("x", 2000)
	verdict := func(resource string) func(*agent.Agent) any {
		return func(a *agent.Agent) any { return a.Policy.Match(agent.Request{Type: "payment", Resource: resource}) }
	}
	refuses := func(input string) func(*agent.Agent) any {
		return func(a *agent.Agent) any { _, err := a.Tools[0].Check(input); return err != nil }
	}
	for name, c := range map[string]struct {
		text string
		read func(*agent.Agent) any
		want any
	}{
		"a count":        {minimal + "limits: {depth: 65}", func(a *agent.Agent) any { return a.Limits.Depth }, 65},
		"a duration":     {minimal + "tools: [{name: a, go: true, timeout: 1h}]", func(a *agent.Agent) any { return a.Tools[0].Timeout }, time.Hour},
		"a required key": {"model: {provider: bedrock}", func(a *agent.Agent) any { return a.Model.Provider }, "bedrock"},
		"a built-in's name": {
			minimal + "tools: [{name: read_result, go: true}]", func(a *agent.Agent) any { return []any{len(a.Tools), a.Tools[0].Go} }, []any{1, true},
		},
		"a long list":        {shop + "policy: {deny: [" + strings.Repeat("lookup, ", 1024) + "payment]}", verdict(""), agent.Deny},
		"a long rule":        {shop + "policy: {deny: ['payment:order/" + long + "']}", verdict("order/" + long), agent.Deny},
		"a rule's brackets":  {shop + "policy: {deny: ['payment:order/[1]']}", verdict("order/[1]"), agent.Deny},
		"a schema's size":    {withSchema("{required: [a], title: " + strings.Repeat(long, 40) + "}"), refuses("{}"), true},
		"a schema's depth":   {withSchema("{required: [a], default: " + strings.Repeat("[", 70) + strings.Repeat("]", 70) + "}"), refuses("{}"), true},
		"a schema's pattern": {withSchema("{properties: {a: {pattern: '" + strings.Repeat("b{1000}", 101) + "'}}}"), refuses(`{"a":"c"}`), true},
		"a scene's pattern": {
			"model: {provider: scripted, script: [{say: hi, when: '" + strings.Repeat("b{1000}", 101) + "'}]}",
			func(a *agent.Agent) any { return strings.Count(string(a.Model.Script), "b{1000}") }, 101,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := tryLoad(c.text); err == nil {
				t.Fatal("a push accepts it")
			}
			a, err := tryOpen(c.text)
			check(t, err)
			if diff := cmp.Diff(c.want, c.read(a)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOpenDoesNotGuessAtTextWithNoMeaning(t *testing.T) {
	for text, want := range map[string]string{
		"policy: {forbid: [refund]}":          "policy.forbid: unknown key",
		"policy: {default: escalate}":         "unknown value",
		"policy: {deny: refund}":              "expected a list",
		"policy: {deny: [{when: {}}]}":        "match is required",
		"builtins: [telepathy]":               "unknown built-in",
		"limits: {steps: 1.5}":                "expected a whole number",
		"output_schema: {type: 7}":            "not a valid JSON Schema",
		"output_schema: &a {not: *a}":         "an alias contains itself",
		"tools: [{name: a, description: hi}]": "say how the tool runs",
	} {
		_, err := tryOpen(minimal + text)
		wantError(t, err, want)
	}
}

func TestAStoredPackageKeepsAToolNameThatABuiltInHasTaken(t *testing.T) {
	files := agent.Files{"agent.yaml": []byte(minimal), "packages/p/package.js": nil}
	var exported pack.Health
	check(t, json.Unmarshal([]byte(`{"tools": [{"name": "read_result"}]}`), &exported))
	health := map[string]pack.Health{"p": exported}

	a, err := agent.Load("shop", files)
	check(t, err)
	_, err = a.Equip(health)
	wantError(t, err, "already has a tool named read_result")

	a, err = agent.Open("shop", files, health)
	check(t, err)
	if len(a.Tools) != 1 || a.Tools[0].Package == nil {
		t.Errorf("the tools are %+v, want the package's alone", a.Tools)
	}
}
