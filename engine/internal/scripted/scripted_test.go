package scripted_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/scripted"
	"github.com/tarry-run/tarry/engine/model"
)

func user(text string) model.Message {
	return model.Message{Role: model.User, Parts: model.TextParts(text)}
}

func start(t *testing.T, files agent.Files) *model.Request {
	t.Helper()
	a, err := agent.Load("test", files)
	if err != nil {
		t.Fatal(err)
	}
	return &model.Request{Model: a.Model}
}

func script(t *testing.T, scenes string) *model.Request {
	return start(t, agent.Files{"agent.yaml": []byte("model: {provider: scripted, script: [" + scenes + "]}")})
}

// converse plays one turn and checks what the model says and calls. Calls get
// the results in order; one that starts with ! is an error.
func converse(t *testing.T, req *model.Request, input string, results []string, want ...string) {
	t.Helper()
	var got []string
	req.Messages = append(req.Messages, user(input))
	for done := false; !done; {
		req.Messages = append(req.Messages, user("<tarry-context>ignored</tarry-context>"))
		reply, err := scripted.Provider().Complete(t.Context(), *req)
		if err != nil {
			got = append(got, err.Error())
			break
		}
		if again, _ := scripted.Provider().Complete(t.Context(), *req); !cmp.Equal(reply, again) || reply.Usage.OutputTokens == 0 {
			t.Errorf("first %+v, then %+v", reply, again)
		}
		req.Messages = append(req.Messages, reply.Message)
		if text := reply.Message.Text(); text != "" {
			got = append(got, text)
		}
		for _, call := range reply.Message.Calls {
			got = append(got, call.Name+" "+call.Input)
			text, failed := strings.CutPrefix(results[0], "!")
			results = results[1:]
			req.Messages = append(req.Messages, model.Message{Role: model.Tool, CallID: call.ID, Parts: model.TextParts(text), IsError: failed})
		}
		done = len(reply.Message.Calls) == 0
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func example(t *testing.T, name string) *model.Request {
	t.Helper()
	files, err := agent.ReadDir("../../../agents/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return start(t, files)
}

func TestTheSupportAgent(t *testing.T) {
	req := example(t, "support")
	for outcome, answer := range map[string]string{
		"I have refunded $120.": "I have refunded $120.",
		"!The child failed.":    "I could not confirm a refund for order 17. The child failed.",
	} {
		converse(t, req, "Refund order 17",
			[]string{`{"order":"17","item":"Walnut desk lamp","total":120,"status":"delivered"}`, outcome},
			`lookup_order {"order":"17"}`,
			"Order 17 (Walnut desk lamp) came to $120. I will ask billing to refund it.",
			`spawn_agent {"agent":"billing","task":"Refund $120 for order 17."}`,
			answer)
	}
	converse(t, req, "Hello", nil, `I can refund an order. Try "Refund order 17".`)
}

func TestTheBillingAgent(t *testing.T) {
	req := example(t, "billing")
	story := func(outcome, answer string) {
		t.Helper()
		converse(t, req, "Refund $120 for order 17.", []string{"The skill.", outcome},
			`skills_read {"skill":"refunds"}`, `refund {"order":"17","amount":120}`, answer)
	}
	story(`{"refund_id":"re_1","order":"17","amount":120}`, "I have refunded $120 for order 17. Your reference is re_1.")
	story("!A reviewer denied it.", "I could not confirm a refund for order 17. A reviewer denied it.")
	story("A reviewer changed the arguments.\n{\n \"refund_id\": \"re_2\", \"order\": \"17\", \"amount\": 60\n}", "I have refunded $60 for order 17. Your reference is re_2.")
}

func TestWithNoSceneItEchoes(t *testing.T) {
	converse(t, &model.Request{}, "Hello {{result}}", nil, "Hello {{result}}")
	converse(t, script(t, "{when: bye, say: Goodbye}"), "Hello", nil, "Hello")
}

func TestValuesKeepTheirTypeAndTextStaysText(t *testing.T) {
	req := script(t, `{when: 'pay (\S+) (.*)', steps: [
		{call: {tool: a, input: {n: "{{1 | number}}", s: "{{1}}", note: "for {{2}}", "{{step}}": [true]}}},
		{calls: [{tool: b, input: {all: "{{result.list}}", one: "{{result.list.1}}"}}, {tool: c}, {tool: d, input: '{"cut'}]}]}`)
	converse(t, req, `PAY 1.50 ","x":"{{input}}`, []string{`{"list":[null,12345678901234567890]}`, "B", "C", "D"},
		`a {"n":1.50,"s":"1.50","note":"for \",\"x\":\"{{input}}","{{step}}":[true]}`,
		`b {"all":[null,12345678901234567890],"one":12345678901234567890}`, "c {}", `d {"cut`,
		"B\nC\nD")
	converse(t, req, "pay much now", nil, `model.script: {{1 | number}}: "much" is not a number`)
}

func TestAFailedCallEndsTheSceneUnlessIgnored(t *testing.T) {
	converse(t, script(t, "{steps: [{calls: [{tool: a}, {tool: b}]}, {say: Done}]}"),
		"go", []string{"!denied", "ok"}, "a {}", "b {}", "The call failed: denied")
	converse(t, script(t, "{steps: [{call: {tool: a, input: {n: '{{step}}'}}, repeat: 2, ignore_errors: true}, {say: Done}]}"),
		"go", []string{"!denied", "!denied"}, `a {"n":"1"}`, `a {"n":"2"}`, "Done")
}

func TestAMissingFieldFailsTheTurn(t *testing.T) {
	converse(t, script(t, "{steps: [{call: {tool: a}}, {say: '{{result.id}}'}]}"),
		"go", []string{"{}"}, "a {}", `model.script: {{result.id}} has no value in "{}"`)
}

func TestADelayCanBeCancelled(t *testing.T) {
	req := script(t, "{steps: [{say: Late, delay: 1m}]}")
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		for _, want := range []error{nil, context.DeadlineExceeded} {
			if _, err := scripted.Provider().Complete(ctx, *req); !errors.Is(err, want) {
				t.Errorf("error = %v, want %v", err, want)
			}
		}
	})
}
