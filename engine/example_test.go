package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/enginetest"
	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/engine/turn"
)

// Each example gives its option to an engine in memory. A program gives the same
// option to cli.Main and runner.Main.

func ExampleWithTool() {
	type order struct {
		ID string `json:"id"`
	}
	cancel := tool.New("cancel_order", func(_ context.Context, call tool.Call, o order) (string, error) {
		return fmt.Sprintf("Cancelled order %s of %s.", o.ID, call.User), nil
	})

	e := enginetest.New(engine.WithTool(cancel))
	e.Push("shop", `
model:
  provider: scripted
  script:
    - when: 'cancel (\d+)'
      steps: [call: {tool: cancel_order, input: {id: "{{1}}"}}]
tools: [{name: cancel_order, go: true}]
policy: {allow: [cancel_order]}
`)
	s := e.NewSession(engine.SessionFields{Agent: "shop", User: "ann"})
	fmt.Println(s.Send("Please cancel 17").Output)
	// Output: Cancelled order 17 of ann.
}

func ExampleWithProvider() {
	shout := model.ProviderFunc(func(_ context.Context, req model.Request) (model.Reply, error) {
		answer := strings.ToUpper(req.Messages[len(req.Messages)-1].Text())
		return model.Reply{Message: model.Message{Role: model.Assistant, Parts: model.TextParts(answer)}, Stop: model.Finished}, nil
	})

	e := enginetest.New(engine.WithProvider("shout", shout))
	e.Push("crier", "model: {provider: shout}")
	fmt.Println(e.NewSession(engine.SessionFields{Agent: "crier"}).Send("Hello").Output)
	// Output: HELLO
}

func ExampleWithMiddleware() {
	signIn := turn.Middleware{
		Name: "sign-in",
		Before: func(_ context.Context, t *turn.Context) error {
			if t.Manifest().User == "" {
				return errors.New("sign in first")
			}
			return nil
		},
		After: func(_ context.Context, t turn.Context, outcome turn.Outcome) {
			fmt.Printf("The turn of %q has %s.\n", t.Manifest().User, outcome.Status)
		},
	}

	e := enginetest.New(engine.WithMiddleware(signIn))
	e.Push("shop", "model: {provider: scripted}")
	e.NewSession(engine.SessionFields{Agent: "shop", User: "ann"}).Send("Hello")
	refused := e.NewSession(engine.SessionFields{Agent: "shop"}).Send("Hello")
	fmt.Println(refused.Error.Code, refused.Error.Message)
	// Output:
	// The turn of "ann" has completed.
	// The turn of "" has failed.
	// turn_refused sign-in: sign in first
}

func ExampleWithGuard() {
	ownMailOnly := func(_ context.Context, t turn.Context, call turn.Call) turn.Verdict {
		var mail struct{ To string }
		if call.Name == "email" && (json.Unmarshal(call.Input, &mail) != nil || mail.To != t.Manifest().User) {
			return turn.Verdict{Block: true, Message: "Write only to the user."}
		}
		return turn.Verdict{}
	}
	email := tool.New("email", func(context.Context, tool.Call, struct{}) (string, error) { return "Sent.", nil })

	e := enginetest.New(engine.WithGuard(ownMailOnly), engine.WithTool(email))
	e.Push("shop", `
model:
  provider: scripted
  script:
    - when: 'write to (\w+)'
      steps: [{call: {tool: email, input: {to: "{{1}}"}}, on_error: "{{result}}"}]
tools: [{name: email, go: true}]
policy: {allow: [email]}
`)
	s := e.NewSession(engine.SessionFields{Agent: "shop", User: "ann"})
	fmt.Println(s.Send("Write to ann").Output)
	fmt.Println(s.Send("Write to bob").Output)
	// Output:
	// Sent.
	// Not run: Write only to the user.
}

func ExampleWithContext() {
	plan := "free"
	account := func(_ context.Context, step turn.Step) ([]ledger.Block, error) {
		return []ledger.Block{{Type: "account", Content: step.User + " is on the " + plan + " plan."}}, nil
	}

	e := enginetest.New(engine.WithContext(account))
	e.Push("shop", "model: {provider: scripted}")
	s := e.NewSession(engine.SessionFields{Agent: "shop", User: "ann"})
	s.Send("One")
	s.Send("Two")
	plan = "gold"
	s.Send("Three")

	// In three turns the model was told twice: at the start, and of the change.
	for _, m := range e.Requests()[2].Messages {
		for line := range strings.Lines(m.Text()) {
			if strings.HasPrefix(line, "ann is") {
				fmt.Print(line)
			}
		}
	}
	// Output:
	// ann is on the free plan.
	// ann is on the gold plan.
}

func ExampleWithSkillFactory() {
	houseStyle := func(_ context.Context, _ engine.Authority, child turn.Manifest, tools []string) (engine.SkillHost, []string, error) {
		host := func(context.Context) ([]agent.Skill, error) {
			text := "---\nname: house-style\ndescription: How we write\n---\nAddress each message to " + child.User + "."
			return []agent.Skill{{Name: "house-style", Description: "How we write", Files: map[string]string{"SKILL.md": text}}}, nil
		}
		return host, tools, nil
	}

	e := enginetest.New(engine.WithSkillFactory(houseStyle))
	e.Push("writer", `
model:
  provider: scripted
  script: [steps: [call: {tool: skills_read, input: {skill: house-style}}]]
builtins: [skills]
`)
	e.Push("lead", `
model:
  provider: scripted
  script: [steps: [call: {tool: spawn_agent, input: {agent: writer, task: "{{input}}"}}]]
builtins: [skills]
subagents: [writer]
`)
	fmt.Println(e.NewSession(engine.SessionFields{Agent: "lead", User: "ann"}).Send("How do we write?").Output)
	// Output:
	// ---
	// name: house-style
	// description: How we write
	// ---
	// Address each message to ann.
}
