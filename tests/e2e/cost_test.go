package e2e_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/queue"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/awstest"
	"github.com/tarry-run/tarry/internal/handler"
	"github.com/tarry-run/tarry/internal/sqlite"
)

// The turn and run functions have an engine each, as on Lambda, so neither gains
// from the other's cache. The queues are SQLite's, since only DynamoDB is counted.
func TestATurnCostsLittleHoweverLongItsSession(t *testing.T) {
	t.Parallel()
	const maxWriteUnits, maxRequests = 10, 14
	cloud := awstest.New(t)
	w := &world{T: t, ctx: t.Context(), model: new(fakeModel)}
	m := &meter{next: cloud.Config.HTTPClient, sizes: map[string]int{}}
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
		m.take()
		invoke(queues.Turns, intake.Turn)
		invoke(queues.Runs, runner.Run)
		b := m.take()
		results := w.model.shown(model.Tool) // the oldest have been compacted away
		equal(w, "the latest result", results[len(results)-1].Text(), hexWords(turn, 2000))
		if turn != 2 && turn != 200 {
			continue
		}
		t.Logf("turn %d: %d write units, %d requests: %s", turn, b.writeUnits, len(b.requests), strings.Join(b.requests, ", "))
		if b.writeUnits == 0 || b.writeUnits > maxWriteUnits || len(b.requests) > maxRequests {
			t.Errorf("turn %d may take %d write units and %d requests", turn, maxWriteUnits, maxRequests)
		}
	}
}

// meter bills the DynamoDB requests that pass through it as AWS would. The
// emulators' own figures ignore the size of an item.
type meter struct {
	next aws.HTTPClient

	mu   sync.Mutex
	bill bill
	// sizes holds each item's, as replacing one is billed by the larger.
	sizes map[string]int
}

type bill struct {
	requests   []string
	writeUnits int
}

// take returns the bill so far, and starts another.
func (m *meter) take() bill {
	m.mu.Lock()
	defer m.mu.Unlock()
	b := m.bill
	m.bill = bill{}
	return b
}

func (m *meter) Do(r *http.Request) (*http.Response, error) {
	if operation, ok := strings.CutPrefix(r.Header.Get("X-Amz-Target"), "DynamoDB_20120810."); ok {
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = m.count(operation, body)
		}
		if err != nil {
			return nil, err
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	return m.next.Do(r)
}

// item has the attribute types that the store uses.
type item map[string]struct {
	S, N string
	B    []byte
}

// size counts a number by its digits, which is a little more than DynamoDB does.
func (it item) size() (n int) {
	for name, v := range it {
		n += len(name) + len(v.S) + len(v.N) + len(v.B)
	}
	return n
}

func (m *meter) count(operation string, body []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch operation {
	case "PutItem", "DeleteItem":
		var in struct{ Item, Key item }
		if err := json.Unmarshal(body, &in); err != nil {
			return err
		}
		key := in.Item["pk"].S + in.Key["pk"].S + "\n" + in.Item["sk"].S + in.Key["sk"].S
		size := in.Item.size()
		m.bill.writeUnits += (max(size, m.sizes[key], 1) + 1023) / 1024
		if _, indexed := in.Item["due_at"]; indexed {
			m.bill.writeUnits++
		}
		m.sizes[key] = size
		operation += " " + strconv.Itoa(size) + " B"
	case "UpdateItem", "BatchWriteItem", "TransactWriteItems":
		return fmt.Errorf("the meter cannot bill %s", operation)
	}
	m.bill.requests = append(m.bill.requests, operation)
	return nil
}
