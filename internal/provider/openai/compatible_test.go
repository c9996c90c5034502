package openai_test

import (
	"strconv"
	"testing"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/openai"
	"github.com/tarry-run/tarry/internal/provider/openai/openaitest"
	"github.com/tarry-run/tarry/internal/provider/providertest"
)

var compatibleAdapter = providertest.Adapter{
	Connect: func(_ *testing.T, url string) (model.Provider, model.Config) {
		return openai.Compatible(), model.Config{Name: "m", BaseURL: url + "/v1"}
	},
	Wire: openaitest.Chat{}, Options: `{"temperature":0.2}`, Reserved: `{"n":2}`, NoPause: true, NoCacheHints: true,
}

func TestCompatibleConforms(t *testing.T) {
	providertest.Run(t, compatibleAdapter)
}

func FuzzCompatibleStream(f *testing.F) {
	providertest.Fuzz(f, compatibleAdapter)
}

func TestInlineReasoningIsStreamedApartHoweverItIsCut(t *testing.T) {
	for content, want := range map[string][2]string{
		"\n<think>a < b</think>\n\nSo <think>.": {"a < b", "So <think>."},
		"<thought>Hm</thought>Yes":              {"Hm", "Yes"},
		" <b>Hi</b>":                            {"", " <b>Hi</b>"},
		"<th":                                   {"", "<th"},
	} {
		for size := 1; size <= len(content); size++ {
			var stream string
			for from := 0; from < len(content); from += size {
				stream += delta(`"content":` + strconv.Quote(content[from:min(from+size, len(content))]))
			}
			got := map[model.PartType]string{}
			req := replay(t, stream+end).request()
			req.Stream = func(p model.Part) { got[p.Type] += p.Text }
			complete(t, req)
			if got[model.Reasoning] != want[0] || got[model.Text] != want[1] {
				t.Errorf("%q in pieces of %d: got %q, want %q", content, size, got, want)
			}
		}
	}
}

func TestWhatAServerRepeatsIsStreamedOnce(t *testing.T) {
	whole := event(`{"choices":[{"message":{"reasoning":"Hm.","content":"Hello"}}]}`)
	req := replay(t, delta(`"reasoning":"Hm.","reasoning_content":"Hm."`)+hello+whole+done).request()
	var got string
	req.Stream = func(p model.Part) { got += p.Text }
	if complete(t, req); got != "Hm.Hello" {
		t.Errorf("streamed %q", got)
	}
}

func TestTokensReportedAsBothReadAndWrittenCountOnce(t *testing.T) {
	counts := usage(`"prompt_tokens":2160,"completion_tokens":8,"prompt_tokens_details":{"cached_tokens":2154,"cache_write_tokens":2154}`)
	want := model.Usage{InputTokens: 6, OutputTokens: 8, CacheWriteTokens: 2154}
	if got := complete(t, replay(t, hello+counts+end).request()).Usage; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
