package agent_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
)

func TestAWellKnownModelNeedsNoSetting(t *testing.T) {
	type figures struct {
		Window, Output int
		Dollars        float64 // for 1,000 tokens of input, times 1,000
		Warnings       int
	}
	const haiku, onBedrock = "provider: anthropic, name: claude-haiku-4-5", "anthropic.claude-haiku-4-5-20251001-v1:0"
	for settings, want := range map[string]figures{
		haiku: {200_000, 0, 1, 0},
		haiku + ", context_window: 9000, price: {input: 7, output: 8}": {9000, 0, 7, 0},
		haiku + ", max_output_tokens: 70000":                           {200_000, 70_000, 1, 1},
		haiku + ", base_url: 'https://api.anthropic.com/v1'":           {200_000, 0, 1, 0},
		haiku + ", base_url: 'https://api.anthropic.com.proxy.test'":   {200_000, 0, 0, 0},

		"provider: openai, name: gpt-4.1":                                                   {1_047_576, 0, 2, 0},
		"provider: openai, name: gpt-4.1, options: {service_tier: priority}":                {1_047_576, 0, 0, 0},
		"provider: openai-compatible, name: gpt-4.1, base_url: 'https://api.openai.com/v1'": {1_047_576, 0, 2, 0},
		"provider: openai-compatible, name: gpt-4.1, base_url: 'http://127.0.0.1'":          {128_000, 0, 0, 1},

		"provider: bedrock, name: 'arn:aws:bedrock:us-east-1:123456789012:inference-profile/us." + onBedrock + "'": {200_000, 0, 1.1, 0},
		"provider: bedrock, name: 'zz." + onBedrock + "'":                                                          {200_000, 0, 0, 0},

		"provider: anthropic, name: claude-haiku":                                            {128_000, 0, 0, 1},
		"provider: anthropic, name: new, context_window: 5000, price: {input: 1, output: 1}": {5000, 0, 1, 0},
	} {
		for _, text := range []string{"model: {" + settings + "}", "model: {provider: scripted, fallback: [{" + settings + "}]}"} {
			a := load(t, text)
			c := append([]model.Config{a.Model}, a.Fallbacks...)[len(a.Fallbacks)]
			got := figures{c.ContextWindow, c.MaxOutputTokens, c.Price.Cost(model.Usage{InputTokens: 1000}) * 1000, len(a.Warnings)}
			if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b float64) bool { return max(a-b, b-a) < 1e-9 })); diff != "" {
				t.Errorf("%s: %s", text, diff)
			}
		}
	}
	load(t, "{model: {"+haiku+"}, limits: {cost_usd: 1}}")
	_, err := agent.Load("a", agent.Files{"agent.yaml": []byte("{model: {" + haiku + ", base_url: 'http://proxy.test'}, limits: {cost_usd: 1}}")})
	wantError(t, err, "cost_usd needs model.price")
}

func TestALongPromptHasItsOwnPrice(t *testing.T) {
	price := load(t, "model: {provider: openai, name: gpt-5.5}").Model.Price
	if short, long := price.Cost(model.Usage{InputTokens: 200_000}), price.Cost(model.Usage{InputTokens: 300_000}); short != 1 || long != 3 {
		t.Errorf("got %v and %v", short, long)
	}
}

func TestEveryLineOfTheTableIsWhole(t *testing.T) {
	table, err := os.ReadFile("models.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); fields[0] != "#" {
			a := load(t, "model: {provider: "+fields[0]+", name: '"+fields[1]+"'}")
			if m := a.Model; len(a.Warnings) > 0 || m.OutputLimit <= 0 || m.ContextWindow < m.OutputLimit || m.Price.Input <= 0 || m.Price.Output <= 0 {
				t.Errorf("%s: got %+v", line, m)
			}
		}
	}
}
