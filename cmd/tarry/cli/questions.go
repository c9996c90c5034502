package cli

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/client"
	"github.com/tarry-run/tarry/internal/termtext"
)

func (a *app) answer() *cobra.Command {
	var result engine.ToolResult
	var wait bool
	cmd := &cobra.Command{
		Use:   "answer SESSION CALL_ID TEXT",
		Short: "Answer an agent's question, or give a client tool its result",
		Example: `  tarry answer order-17 call_123 "The blue one" --wait
  tarry answer order-17 call_456 - < result.json`,
		Args: cobra.ExactArgs(3),
	}
	cmd.Flags().BoolVar(&result.IsError, "error", false, "tell the model that the call failed")
	cmd.Flags().BoolVar(&wait, "wait", false, `then follow the turn, as "tarry send" does`)

	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		session := args[0]
		result.CallID = args[1]
		if result.Content, err = a.input(args[2]); err != nil {
			return err
		}
		if err := c.Supply(ctx, session, result); err != nil {
			return err
		}
		if wait {
			return a.followAsker(ctx, c, session, result.CallID)
		}
		return a.result(map[string]string{"call_id": result.CallID}, func() { a.printf("Call %s is answered.", result.CallID) })
	})
}

// printQuestion shows a call to ask_user or to a client tool.
func (a *app) printQuestion(session string, w engine.Wait) {
	a.printf("Call %s is waiting for an answer", w.ID)
	a.field("session", session)
	a.field("path", agentPath(w.Path))
	var asked struct {
		Question string
		Options  []string
	}
	if w.Kind == "input" && json.Unmarshal(w.Input, &asked) == nil {
		a.field("question", termtext.Line(asked.Question))
		for _, option := range asked.Options {
			a.field("option", termtext.Line(option))
		}
	} else {
		a.field("call", termtext.Line(w.Tool)+" "+termtext.JSON(w.Input))
	}
	if w.ExpiresAt != nil {
		a.field("expires", localTime(*w.ExpiresAt))
	}
	a.field("answer", "tarry answer "+shellWord(session)+" "+shellWord(w.ID)+" TEXT --wait"+a.urlFlag())
}
