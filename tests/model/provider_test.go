// Package model_test runs against a real model. Start it with make test-model.
package model_test

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/openai"
)

func modelURL(t *testing.T) string {
	t.Helper()
	url := os.Getenv("TARRY_TEST_MODEL_URL")
	if url == "" {
		t.Skip("needs a real model at TARRY_TEST_MODEL_URL; run make test-model")
	}
	return url
}

// askProvider sends each text as a user message of its own.
func askProvider(t *testing.T, maxTokens int, texts ...string) (model.Reply, error) {
	t.Helper()
	req := model.Request{
		Model:  model.Config{Name: "smollm2", BaseURL: modelURL(t), MaxOutputTokens: maxTokens, Options: json.RawMessage(`{"temperature":0}`)},
		System: "Answer in one sentence.",
	}
	for _, text := range texts {
		req.Messages = append(req.Messages, model.Message{Role: model.User, Parts: model.TextParts(text)})
	}
	return openai.Compatible().Complete(t.Context(), req)
}

func TestProviderAnswersAndCountsTokens(t *testing.T) {
	var prompts []int
	var last model.Usage
	for range 2 {
		reply, err := askProvider(t, 100, "I have a question.", "What is the capital of France?")
		if err != nil {
			t.Fatal(err)
		}
		t.Logf("%q %+v", reply.Message.Text(), reply.Usage)
		if !strings.Contains(reply.Message.Text(), "Paris") || reply.Stop != model.Finished {
			t.Errorf("got %+v, want a finished answer that names Paris", reply)
		}
		last = reply.Usage
		prompts = append(prompts, last.InputTokens+last.CacheReadTokens)
	}
	if last.OutputTokens == 0 || last.CacheReadTokens == 0 || prompts[0] != prompts[1] {
		t.Errorf("prompts of %v tokens, then %+v; want equal prompts, the second from the cache", prompts, last)
	}
}

func TestProviderReportsTruncation(t *testing.T) {
	reply, err := askProvider(t, 3, "Describe the sea.")
	if err != nil || reply.Stop != model.Truncated || reply.Usage.OutputTokens != 3 {
		t.Errorf("got %+v, %v; want a reply truncated at 3 tokens", reply, err)
	}
}

func TestProviderRecognizesOverflow(t *testing.T) {
	_, err := askProvider(t, 10, strings.Repeat("one more word ", 4000))
	t.Log(err)
	if failure, ok := errors.AsType[*model.Error](err); !ok || failure.Kind != model.Overflow {
		t.Errorf("got %#v, want an Overflow", err)
	}
}
