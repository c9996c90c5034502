package providertest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tarry-run/tarry/engine/model"
)

// Fuzz has a provider read any bytes as a successful response, starting from
// what its Wire plays. They must give an error that keeps the key to itself, or a
// reply that a journal can hold and that can go back in the next request.
func Fuzz(f *testing.F, a Adapter) {
	var header http.Header
	for _, step := range []Step{
		{Reasoning: "Hm.", Text: "Café.", Calls: []model.Call{look, pay}, Usage: model.Usage{InputTokens: 7, OutputTokens: 3, CacheReadTokens: 5}},
		{Text: "Well", Stop: model.Truncated, Calls: []model.Call{pay}},
		{Text: "Well", Fault: Overloaded},
	} {
		played := httptest.NewRecorder()
		a.Wire.Play(played, Prompt{}, step)
		header = played.Header()
		body := played.Body.String()
		for _, seed := range []string{
			body, body[:len(body)/2], body[len(body)/2:], body + body, strings.ReplaceAll(body, "\n", "\r\n"),
			strings.ReplaceAll(body, `":0`, `":-1`), strings.ReplaceAll(body, `":{`, `":null,"was":{`),
		} {
			f.Add(seed)
		}
	}
	var answer atomic.Value
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil && json.Valid(body) {
			requests.Add(1)
		}
		w.Header().Set("Content-Type", header.Get("Content-Type"))
		_, _ = io.WriteString(w, answer.Load().(string)) // the provider may have stopped reading
	}))
	f.Cleanup(server.Close)

	f.Fuzz(func(t *testing.T, body string) {
		answer.Store(body)
		provider, config := a.Connect(t, server.URL)
		req := model.Request{Model: config, APIKey: Key, Messages: []model.Message{user("Hi.")}, Stream: func(model.Part) {}}
		reply, err := provider.Complete(t.Context(), req)
		if err != nil {
			if !a.Keyless && strings.Contains(err.Error(), Key) {
				t.Errorf("%q shows the key", err)
			}
			return
		}
		if reply.Stop == "" {
			t.Error("the reply has no reason to stop")
		}
		m := stored(t, reply.Message)
		m.Role = model.Assistant
		for i := range m.Calls {
			m.Calls[i] = model.Call{ID: "call_" + strings.Repeat("a", i), Name: "look", Input: "{}"} // as the engine may mend it
		}
		req.Messages = append(req.Messages, m)
		for _, c := range m.Calls {
			req.Messages = append(req.Messages, result(c, "Done."))
		}
		req.Messages = append(req.Messages, user("Go on."))
		before := requests.Load()
		if _, err := provider.Complete(t.Context(), req); requests.Load() != before+1 {
			t.Errorf("%+v cannot be sent back: %v", m, err)
		}
	})
}
