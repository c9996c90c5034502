package runner_test

import (
	"context"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/functions/runner"
)

func ExampleMain() {
	today := tool.New("today", func(context.Context, tool.Call, struct{}) (string, error) {
		return time.Now().Format(time.DateOnly), nil
	})
	runner.Main(engine.WithTool(today))
}
