package enginetest_test

import (
	"context"
	"fmt"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/enginetest"
	"github.com/tarry-run/tarry/engine/tool"
)

func ExampleSession_Decide() {
	e := enginetest.New(engine.WithTool(tool.New("refund", func(context.Context, tool.Call, struct{}) (string, error) {
		return "Refunded.", nil
	})))
	e.Push("shop", `{model: {provider: anthropic, name: any}, tools: [{name: refund, go: true}]}`)
	e.Script(`[{steps: [call: {tool: refund}]}]`)
	s := e.NewSession(engine.SessionFields{Agent: "shop"})

	turn := s.Send("Refund my order")
	fmt.Println(turn.Status, "for", turn.WaitingOn[0].Kind)

	turn = s.Decide(turn.WaitingOn[0].ID, engine.Decision{Decision: "approve"})
	fmt.Println(turn.Status, "with", turn.Output)
	// Output:
	// waiting for approval
	// completed with Refunded.
}
