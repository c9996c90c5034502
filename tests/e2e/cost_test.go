package e2e_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/aws/awstest"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/server/handler"
	"github.com/tarry-run/tarry/internal/store/sqlite"
	"github.com/tarry-run/tarry/tests/meter"
)

// The turn and run functions have an engine each, as on Lambda, so neither gains
// from the other's cache. The queues are SQLite's, since only DynamoDB is counted.
func TestATurnCostsLittleHoweverLongItsSession(t *testing.T) {
	t.Parallel()
	const maxWriteUnits, maxRequests = 10, 14
	cloud := awstest.New(t)
	w := &world{T: t, ctx: t.Context(), model: new(fakeModel)}
	m := &meter.Meter{Next: cloud.Config.HTTPClient.Do}
	cloud.Config.HTTPClient = m
	table := cloud.Store(t)
	db, err := sqlite.Open(filepath.Join(t.TempDir(), "queues.db"))
	w.ok(err)
	defer db.Close()
	queues, err := db.Queues()
	w.ok(err)

	var turn int
	lookup := tool.New("lookup", func(context.Context, tool.Call, struct{}) (string, error) { return hexWords(turn, 2000), nil })
	function := func() handler.Handlers {
		log := slog.New(slog.NewTextHandler(t.Output(), nil))
		e := engine.New(engine.Config{Store: table, Queues: queues, Logger: log}, engine.WithProvider("fake", w.model), engine.WithTool(lookup))
		return handler.Handlers{Engine: e, Queues: queues, Lease: time.Hour, Logger: log}
	}
	intake, runner := function(), function()
	_, err = intake.Engine.Push(w.ctx, agentName, agent.Files{"agent.yaml": []byte("model: {provider: fake}\ntools: [{name: lookup, go: true}]\npolicy: {default: allow}")})
	w.ok(err)
	invoke := func(q queue.Queue, f func(context.Context, events.SQSEvent) (events.SQSEventResponse, error)) {
		batch, err := q.Receive(w.ctx, 1, time.Hour, 0)
		w.ok(err)
		response, err := f(w.ctx, handler.SQSEvent(batch...))
		w.ok(err)
		equal(w, "messages handled", len(handler.Acknowledged(batch, response)), 1)
		w.ok(q.Delete(w.ctx, batch[0].Receipt))
	}

	for turn = 1; turn <= 200; turn++ {
		w.model.play(calls(call("lookup", lookupInput)), says(hexWords(turn, 400)))
		w.enqueue(queues.Turns, "s", encode(map[string]string{"session_id": "s", "agent": agentName, "input": hexWords(turn, 200)}))
		m.Take()
		began := time.Now()
		invoke(queues.Turns, intake.Turn)
		invoke(queues.Runs, runner.Run)
		b := m.Take()
		results := w.model.shown(model.Tool) // the oldest have been compacted away
		equal(w, "the latest result", results[len(results)-1].Text(), hexWords(turn, 2000))
		if turn != 2 && turn != 200 {
			continue
		}
		t.Logf("turn %d: %d write units, %d requests: %s", turn, b.WriteUnits, len(b.Requests), strings.Join(b.Requests, ", "))
		rereads := int(time.Since(began) / time.Second) // of the tenant's settings, which a process keeps for a second
		if b.WriteUnits == 0 || b.WriteUnits > maxWriteUnits || len(b.Requests)-rereads > maxRequests {
			t.Errorf("turn %d may take %d write units and %d requests", turn, maxWriteUnits, maxRequests)
		}
	}
}
