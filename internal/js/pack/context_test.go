package pack

import (
	"encoding/json"
	"testing"
)

func TestAllow(t *testing.T) {
	p := Package{ID: "demo", Grants: []string{"connection:crm", "memory"}}
	for _, c := range []struct {
		capability, args string
		allowed          bool
	}{
		{"memory.read", `{}`, true},
		{"memory.read", `null`, false},
		{"memory.read", `"bot"`, false},
		{"memory.erase", `{}`, false},
		{"notify", `{}`, false},
		{"botId", `{}`, false},
		{"connection", `{"id":"crm"}`, false},
		{Fetch, `{"id":"crm"}`, true},
		{Fetch, `{"id":"bank"}`, false},
		{Fetch, `{"id":"crm","ID":"bank"}`, false},
		{Fetch, `{"id":"crm","id":"bank"}`, false},
		{Fetch, `{}`, false},
	} {
		if err := p.Allow(c.capability, json.RawMessage(c.args)); (err == nil) != c.allowed {
			t.Errorf("%s %s: got %v, want allowed to be %t", c.capability, c.args, err, c.allowed)
		}
	}
}
