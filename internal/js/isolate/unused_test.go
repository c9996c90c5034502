package isolate

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
	gotool "github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/js/pack"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

// deploy returns a function that runs a turn of one call in a new session. The
// store is in memory, where any cost of packages would show most.
func deploy(t testing.TB, runtime pack.Runtime, source string) (turn func()) {
	ok := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	provider := model.ProviderFunc(func(_ context.Context, req model.Request) (model.Reply, error) {
		if last := req.Messages[len(req.Messages)-1]; last.Role == model.Tool {
			return model.Reply{Stop: model.Finished, Message: model.Message{Parts: last.Parts}}, nil
		}
		return model.Reply{Stop: model.Finished, Message: model.Message{Calls: []model.Call{{Name: "look", Input: "{}"}}}}, nil
	})
	look := gotool.New("look", func(context.Context, gotool.Call, struct{}) (string, error) { return "seen", nil })
	queues := inmem.NewQueues()
	e := engine.New(engine.Config{Logger: slog.New(slog.DiscardHandler), Store: inmem.NewStore(), Queues: queues, Packages: runtime}, engine.WithProvider("test", provider), engine.WithTool(look))
	files := agent.Files{"agent.yaml": []byte("model: {provider: test}\ntools: [{name: look, go: true, read_only: true}]")}
	if source != "" {
		files["packages/p/package.js"] = []byte(source)
	}
	_, err := e.Push(t.Context(), "bot", files)
	ok(err)

	sessions := 0
	return func() {
		sessions++
		ctx, caller, ref := t.Context(), engine.Caller{Tenant: "acme"}, engine.Ref{Session: fmt.Sprint("s", sessions)}
		sent, err := e.Send(ctx, caller, ref, engine.TurnRequest{Input: []byte(`"go"`), SessionFields: engine.SessionFields{Agent: "bot"}})
		ok(err)
		wakes, err := queues.Runs.Receive(ctx, 1, time.Hour, 0)
		ok(err)
		ok(e.Run(ctx, wakes[0].Body))
		ok(queues.Runs.Delete(ctx, wakes[0].Receipt))
		if ended, err := e.Turn(ctx, caller, ref, sent.ID, 0); ended.Output != "seen" {
			t.Fatalf("got %+v, %v", ended, err)
		}
	}
}

func TestAnAgentWithNoPackagesStartsNoProcess(t *testing.T) {
	p := newPool(t)
	deploy(t, p, "")()
	wantChildren(t, 0)
	deploy(t, p, `export const hooks = {"tools/post-execute"() {}}`)()
	wantChildren(t, 1)
}

// BenchmarkNoPackages reports the time of a turn in an engine that has a pool,
// over that in one that has none. They alternate, so that both meet the same noise.
func BenchmarkNoPackages(b *testing.B) {
	turns := [2]func(){deploy(b, nil, ""), deploy(b, newPool(b), "")}
	var spent [2]time.Duration
	for i := 0; b.Loop(); i++ {
		for _, side := range []int{i % 2, 1 - i%2} {
			start := time.Now()
			turns[side]()
			spent[side] += time.Since(start)
		}
	}
	wantChildren(b, 0)
	b.ReportMetric(spent[1].Seconds()/spent[0].Seconds(), "with/without")
	b.ReportMetric(spent[1].Seconds()*1e6/float64(b.N), "µs/turn")
}
