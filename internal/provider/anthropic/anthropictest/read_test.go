package anthropictest_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/internal/provider/anthropic/anthropictest"
	"github.com/tarry-run/tarry/internal/provider/providertest"
)

func TestTheServerRefusesWhatTheServiceDoes(t *testing.T) {
	const (
		hi     = `{"type":"text","text":"Hi."}`
		marked = `{"type":"text","text":"x","cache_control":{"type":"ephemeral"}}`
		result = `{"type":"tool_result","tool_use_id":"a"}`
	)
	valid := `{"model":"m","max_tokens":1,"stream":true,"messages":[{"role":"user","content":[` + hi + `]},
		{"role":"assistant","content":[{"type":"thinking","thinking":"Hm.","signature":"` + providertest.Sign([]string{"user " + hi}, "Hm.") + `"},
			{"type":"tool_use","id":"a","name":"pay","input":{}}]},
		{"role":"user","content":[` + result + strings.Repeat(","+marked, 4) + `]}]}`
	read := func(body string) error {
		r := httptest.NewRequest(http.MethodPost, "/v1/messages", nil)
		r.Header = http.Header{"X-Api-Key": {"k"}, "Anthropic-Version": {"2023-06-01"}}
		_, err := anthropictest.Wire{}.Read(r, []byte(body))
		return err
	}
	if err := read(valid); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ old, new, want string }{
		{"Hi.", "Ho.", "signature"},
		{"Hm.", "Ha.", "signature"},
		{`"messages"`, `"system":[` + hi + `],"messages"`, "signature"},
		{`"messages"`, `"temperature":1,"messages"`, "not permitted"},
		{result, result + "," + marked, "at most 4"},
		{result, hi + "," + result, "must come first"},
		{result, result + "," + result, "no open tool_use"},
		{`"tool_use_id":"a"`, `"tool_use_id":"a","is_error":true`, "needs text"},
		{`"x"`, `" "`, "blank"},
		{`"assistant"`, `"user"`, "alternate"},
		{`]}]}`, `]},{"role":"assistant","content":[` + hi + `]}]}`, "prefill"},
	} {
		if err := read(strings.Replace(valid, c.old, c.new, 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: got %v, want %q", c.new, err, c.want)
		}
	}
}
