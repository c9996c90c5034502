package engine_test

import (
	"context"
	"fmt"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/engine/turn"
)

// options stands for what a program passes to cli.Main and runner.Main.
var options []engine.Option

func ExampleWithTool() {
	type order struct {
		ID string `json:"id"`
	}
	// agent.yaml declares it, as tools: [{name: cancel_order, go: true}].
	cancel := tool.New("cancel_order", func(_ context.Context, call tool.Call, o order) (string, error) {
		return fmt.Sprintf("Cancelled order %s of %s.", o.ID, call.User), nil
	})
	options = append(options, engine.WithTool(cancel))

	fmt.Println(cancel.Run(context.Background(), tool.Call{User: "ann", Input: []byte(`{"id": "17"}`)}))
	// Output: {Cancelled order 17 of ann. false} <nil>
}

func ExampleWithProvider() {
	// agent.yaml chooses it, as model: {provider: echo}.
	echo := model.ProviderFunc(func(_ context.Context, req model.Request) (model.Reply, error) {
		last := req.Messages[len(req.Messages)-1]
		return model.Reply{Message: model.Message{Role: model.Assistant, Parts: last.Parts}, Stop: model.Finished}, nil
	})
	options = append(options, engine.WithProvider("echo", echo))

	reply, err := echo.Complete(context.Background(), model.Request{Messages: []model.Message{{Role: model.User, Parts: model.TextParts("Hello")}}})
	fmt.Println(reply.Message.Text(), err)
	// Output: Hello <nil>
}

func ExampleWithContext() {
	// The model is told again only when the content changes: here, once a day.
	options = append(options, engine.WithContext(func(context.Context, turn.Step) ([]ledger.Block, error) {
		return []ledger.Block{{Type: "date", Title: "Today", Content: time.Now().Format(time.DateOnly)}}, nil
	}))
}

func ExampleWithSkillFactory() {
	options = append(options, engine.WithSkillFactory(
		func(_ context.Context, _ engine.Authority, session turn.Manifest, tools []string) (engine.SkillHost, []string, error) {
			host := func(context.Context) ([]agent.Skill, error) {
				text := "---\nname: house-style\ndescription: How we write\n---\nSign each message as " + session.Tenant + "."
				return []agent.Skill{{Name: "house-style", Description: "How we write", Files: map[string]string{"SKILL.md": text}}}, nil
			}
			return host, tools, nil
		}))
}
