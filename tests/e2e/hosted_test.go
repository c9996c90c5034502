package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"

	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/anthropic/anthropictest"
	"github.com/tarry-run/tarry/internal/provider/providertest"
)

// useDummyCredentials keeps the hosted providers from finding real ones.
func useDummyCredentials() {
	for name, value := range map[string]string{
		"ANTHROPIC_API_KEY": providertest.Key, "OPENAI_API_KEY": providertest.Key,
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_SESSION_TOKEN": "", "AWS_PROFILE": "", "AWS_BEARER_TOKEN_BEDROCK": "",
	} {
		_ = os.Setenv(name, value) // the names are valid
	}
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
		const converse = "model/nova/converse-stream"
		claude := anthropictest.NewServer(w.T,
			thinksAndCalls("Claude ponders.", "lookup"), providertest.Step{Text: "From Claude."}, providertest.Step{Text: "Claude again."})
		w.tools.handle("responses", response("From OpenAI."))
		w.tools.handle(converse, converseStream("From Bedrock."))
		for _, leg := range []struct{ provider, name, url, answer string }{
			{"anthropic", "claude-sonnet-5-5", claude.URL, "From Claude."},
			{"openai", "gpt", w.tools.url, "From OpenAI."},
			{"bedrock", "nova", w.tools.url, "From Bedrock."},
			{"anthropic", "claude-sonnet-5-5", claude.URL, "Claude again."},
		} {
			w.push(hostedAgent(leg.provider, leg.name, leg.url))
			equal(w, "answer", w.answer(w.sendWith("s", "Over to "+leg.provider, ledger.Block{Type: "cart", Content: "1 teapot"})), leg.answer)
		}

		toOpenAI, toBedrock, toClaude := w.tools.calls("responses")[0].body, w.tools.calls(converse)[0].body, string(claude.Prompts()[2].Body)
		w.contains(toOpenAI, "From Claude.", "function_call_output")
		w.contains(toBedrock, "From Claude.", "From OpenAI.", "toolResult")
		w.contains(toClaude, "From Claude.", "From OpenAI.", "From Bedrock.", "tool_result")
		for _, body := range []string{toOpenAI, toBedrock, toClaude} {
			for text, want := range map[string]int{"1 teapot": 1, "toolu_lookup": 2, "Claude ponders.": 0, `"signature"`: 0, sealedReasoning: 0} {
				equal(w, "copies of "+text+" in "+body, strings.Count(body, text), want)
			}
		}
		l, _ := w.ledger("s")
		equal(w, "reason", l.LastResetReason, ledger.CacheScopeChanged)
	})
}

const sealedReasoning = "sealed-by-openai"

// response answers as OpenAI's Responses API does.
func response(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, `data: {"type":"response.completed","response":{"status":"completed","output":[`+
			`{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":%q},`+
			`{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":%q}]}]}}`+"\n\n", sealedReasoning, text)
	}
}

// converseStream answers as Bedrock's ConverseStream does.
func converseStream(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
		for _, event := range [][2]string{
			{"messageStart", `{"role":"assistant"}`},
			{"contentBlockDelta", `{"contentBlockIndex":0,"delta":{"text":` + encode(text) + `}}`},
			{"contentBlockStop", `{"contentBlockIndex":0}`},
			{"messageStop", `{"stopReason":"end_turn"}`},
			{"metadata", `{"usage":{"inputTokens":900,"outputTokens":4,"totalTokens":904}}`},
		} {
			frame := eventstream.Message{Payload: []byte(event[1])}
			frame.Headers.Set(":message-type", eventstream.StringValue("event"))
			frame.Headers.Set(":event-type", eventstream.StringValue(event[0]))
			_ = eventstream.NewEncoder().Encode(w, frame) // the client reports a broken stream
		}
	}
}
