package model_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/client"
	"github.com/tarry-run/tarry/internal/stack"
)

const geographer = `
instructions: Answer in one sentence.
model: {provider: openai-compatible, name: smollm2, base_url: %q, max_output_tokens: 200, options: {temperature: 0}}
`

func TestARealModelAnswersThroughTheWholeStack(t *testing.T) {
	yaml := fmt.Sprintf(geographer, modelURL(t))
	s, err := stack.Open(t.Context(), stack.Config{DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	workers.Go(func() { _ = s.Work(ctx) }) // it logs its failures
	defer workers.Wait()
	defer stop()
	server := httptest.NewServer(s.Handler())
	defer server.Close()

	api := client.New(server.URL, "")
	if _, err := api.Push(ctx, "geographer", agent.Files{"agent.yaml": []byte(yaml)}); err != nil {
		t.Fatal(err)
	}
	prompt := 0
	for _, place := range []struct{ country, capital string }{{"France", "Paris"}, {"Japan", "Tokyo"}} {
		turn, err := api.Send(ctx, "capitals", engine.TurnRequest{
			Input:         json.RawMessage(`"What is the capital of ` + place.country + `?"`),
			SessionFields: engine.SessionFields{Agent: "geographer"},
		})
		if err == nil {
			turn, err = api.Wait(ctx, "capitals", turn.ID)
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Logf("%q %+v", turn.Output, turn.Usage)
		if turn.Status != "completed" || !strings.Contains(turn.Output, place.capital) {
			t.Fatalf("got %+v (error %+v), want an answer that names %s", turn, turn.Error, place.capital)
		}
		before := prompt
		if prompt = turn.Usage.InputTokens + turn.Usage.CacheReadTokens; prompt <= before || turn.Usage.OutputTokens == 0 {
			t.Errorf("got %+v after a prompt of %d tokens, want a longer prompt and some output", turn.Usage, before)
		}
	}
}
