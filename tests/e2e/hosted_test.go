package e2e_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/anthropic/anthropictest"
	"github.com/tarry-run/tarry/internal/provider/bedrock/bedrocktest"
	"github.com/tarry-run/tarry/internal/provider/openai/openaitest"
	"github.com/tarry-run/tarry/internal/provider/providertest"
	"github.com/tarry-run/tarry/internal/provider/strict"
)

// useDummyCredentials keeps the hosted providers from finding real ones.
func useDummyCredentials() {
	bedrocktest.UseDummyCredentials()
	_, _ = os.Setenv("ANTHROPIC_API_KEY", providertest.Key), os.Setenv("OPENAI_API_KEY", providertest.Key) // the names are valid
}

// hostedAgent has enough tools and schema keys for a map's order to show. Only
// refund needs an approval.
func hostedAgent(provider, name, url string) string {
	yaml := fmt.Sprintf("model: {provider: %s, name: %s, base_url: %q}\npolicy: {allow: [lookup]}\ntools:\n", provider, name, url)
	for tool := range strings.FieldsSeq("lookup refund a b c d e f g h") {
		yaml += "  - {name: " + tool + ", http: {url: $TOOLS/" + tool + "}, input_schema: {type: object, properties: " +
			"{q: {}, w: {}, e: {}, r: {}, t: {type: string, maxLength: 9, title: T}, z: {}, u: {}, i: {}, o: {}}}}\n"
	}
	return yaml
}

func thinksAndCalls(thought, tool string) providertest.Step {
	return providertest.Step{Reasoning: thought, Calls: []model.Call{{ID: "toolu_" + tool, Name: tool, Input: `{"z":1,"q":2}`}}}
}

// The server refuses thinking that does not follow the prefix it was signed for.
func TestClaudesPrefixAndThinkingOutliveAnApprovalAndTheProcess(t *testing.T) {
	scenario(t, func(w *world) {
		const thought = "Is <order 17> & its \"total\" due?\n\tOui, déjà. "
		claude := anthropictest.NewServer(w.T,
			thinksAndCalls(thought, "refund"), providertest.Step{Reasoning: "It went through.", Text: "Refunded."},
			providertest.Step{Text: "Goodbye."}, providertest.Step{Text: "Hello."})
		w.push(hostedAgent("anthropic", "claude-sonnet-5-5", claude.URL))
		cart := ledger.Block{Type: "cart", Content: "1 teapot"}
		turn := w.sendWith("s", "Refund order 17", cart)
		approval := w.pending("s", 1)[0]
		w.restart()
		w.decide(approval, approve)
		equal(w, "answer", w.answer(turn), "Refunded.")
		w.restart()
		cart.Content = "2 cups"
		equal(w, "next answer", w.answer(w.sendWith("s", "Thanks", cart)), "Goodbye.")
		w.ask("other", "Hi")
		equal(w, "refunds", len(w.tools.calls("refund")), 1)

		prompts := claude.Prompts()
		equal(w, "requests", len(prompts), 4)
		for i, p := range prompts[1:3] {
			equal(w, "the start of a new process's request", p.Units[:len(prompts[i].Units)], prompts[i].Units)
			equal(w, "the thinking went back", slices.Contains(p.Items, providertest.Thought(thought)), true)
		}
		equal(w, "the last turn's thinking went back", slices.Contains(prompts[2].Items, providertest.Thought("It went through.")), true)
		w.contains(string(prompts[2].Body), "1 teapot", "2 cups")
		equal(w, "another session's tools", prompts[3].Units[:10], prompts[0].Units[:10])
	}, asProcess)
}

func TestASessionChangesProviderBetweenTurns(t *testing.T) {
	scenario(t, func(w *world) {
		claude := anthropictest.NewServer(w.T,
			thinksAndCalls("Claude ponders.", "lookup"), providertest.Step{Text: "From Claude."}, providertest.Step{Text: "Claude again."})
		gpt := providertest.NewServer(w.T, openaitest.Responses{}, providertest.Step{Reasoning: "GPT ponders.", Text: "From OpenAI."})
		nova := providertest.NewServer(w.T, bedrocktest.Wire{}, providertest.Step{Text: "From Bedrock."})
		for _, leg := range []struct{ provider, name, url, answer string }{
			{"anthropic", "claude-sonnet-5-5", claude.URL, "From Claude."},
			{"openai", "gpt", gpt.URL + "/v1", "From OpenAI."},
			{"bedrock", "amazon.nova-pro-v1:0", nova.URL, "From Bedrock."},
			{"anthropic", "claude-sonnet-5-5", claude.URL, "Claude again."},
		} {
			w.push(hostedAgent(leg.provider, leg.name, leg.url))
			equal(w, "answer", w.answer(w.sendWith("s", "Over to "+leg.provider, ledger.Block{Type: "cart", Content: "1 teapot"})), leg.answer)
		}

		toOpenAI, toBedrock, toClaude := string(gpt.Prompts()[0].Body), string(nova.Prompts()[0].Body), string(claude.Prompts()[2].Body)
		w.contains(toOpenAI, "From Claude.", "function_call_output")
		w.contains(toBedrock, "From Claude.", "From OpenAI.", "toolResult")
		w.contains(toClaude, "From Claude.", "From OpenAI.", "From Bedrock.", "tool_result")
		for _, body := range []string{toOpenAI, toBedrock, toClaude} {
			for text, want := range map[string]int{"1 teapot": 1, "toolu_lookup": 2, "Claude ponders.": 0, `"signature"`: 0, "GPT ponders.": 0} {
				equal(w, "copies of "+text+" in "+body, strings.Count(body, text), want)
			}
		}
		l, _ := w.ledger("s")
		equal(w, "reason", l.LastResetReason, ledger.CacheScopeChanged)
	})
}

func TestEveryFamilyOfModelsCompletesACallWithDefaultSettings(t *testing.T) {
	scenario(t, func(w *world) {
		for i, m := range strict.Models {
			server := providertest.NewServer(w.T, m.Wire, thinksAndCalls("", "either"), providertest.Step{Text: "Found."}, providertest.Step{Text: "Bye."})
			w.push(fmt.Sprintf(`
model: {provider: %s, name: %q, base_url: %q, api_key_secret: OPENAI_API_KEY}
policy: {allow: [either]}
tools: [{name: either, http: {url: $TOOLS/either}, input_schema: {type: object, anyOf: [{required: [z]}, {required: [a]}]}}]`,
				m.Provider, m.Name, m.Config(server.URL).BaseURL))
			session := fmt.Sprint("s", i)
			equal(w, m.Name, w.answer(w.sendWith(session, "Look", ledger.Block{Type: "cart", Content: "1 teapot"})), "Found.")
			equal(w, m.Name, w.ask(session, "Thanks"), "Bye.")
			equal(w, "calls", len(w.tools.calls("either")), i+1)
		}
	})
}
