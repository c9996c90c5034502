package emf_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/aws/emf"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The engine runs a real turn, so a renamed message or key is noticed here.
func TestATurnsLinesAreValidMetrics(t *testing.T) {
	var log bytes.Buffer
	queues := inmem.NewQueues()
	e := engine.New(engine.Config{Store: inmem.NewStore(), Queues: queues, Logger: slog.New(emf.Wrap(slog.NewJSONHandler(&log, nil), "Tarry/test"))})
	work := func() {
		wakes, err := queues.Runs.Receive(t.Context(), 1, time.Minute, 0)
		check(t, err)
		check(t, e.Run(t.Context(), wakes[0].Body))
		check(t, queues.Runs.Delete(t.Context(), wakes[0].Receipt))
	}
	_, err := e.Push(t.Context(), "shop", agent.Files{"agent.yaml": []byte(`
model: {provider: scripted, script: [{steps: [{call: {tool: refund}}, {say: Sorry.}]}]}
tools: [{name: refund, client: true}]
`)})
	check(t, err)
	caller := engine.Caller{Tenant: "acme"}
	_, err = e.Send(t.Context(), caller, engine.Ref{Session: "s"}, engine.TurnRequest{Input: []byte(`"hi"`), SessionFields: engine.SessionFields{Agent: "shop"}})
	check(t, err)
	work()
	approvals, err := e.Approvals(t.Context(), caller, engine.ApprovalFilter{}, engine.Page{})
	check(t, err)
	_, err = e.Decide(t.Context(), caller, approvals.Data[0].ID, engine.Decision{Decision: "deny"})
	check(t, err)
	work()

	counts := map[string]int{}
	for line := range bytes.Lines(log.Bytes()) {
		var fields map[string]any
		var doc struct {
			AWS struct {
				Timestamp         int64
				CloudWatchMetrics []struct {
					Namespace string
					Metrics   []struct{ Name string }
				}
			} `json:"_aws"`
		}
		check(t, json.Unmarshal(line, &fields))
		check(t, json.Unmarshal(line, &doc))
		for _, d := range doc.AWS.CloudWatchMetrics {
			for _, m := range d.Metrics {
				if _, number := fields[m.Name].(float64); !number || fields["agent"] != "shop" || doc.AWS.Timestamp == 0 || d.Namespace != "Tarry/test" {
					t.Errorf("%s is malformed in %s", m.Name, line)
				}
				counts[m.Name]++
			}
		}
	}
	got, _ := json.Marshal(counts)
	const want = `{"CacheReadTokens":2,"CacheWriteTokens":2,"CostUSD":2,"InputTokens":2,"OutputTokens":2,"TurnDuration":1,"TurnsCompleted":1,"WaitDuration":1,"Waits":1}`
	if string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
