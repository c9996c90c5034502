package input

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
)

// memoryCap is a quarter of a function's memory. It is set against all that is
// allocated, freed or not, so it bounds the work too, and needs no clock.
const memoryCap = 128 << 20

// capped checks that refuse names the cause, within memoryCap.
func (w *world) capped(name, want string, refuse func() string) {
	w.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got := refuse()
	runtime.ReadMemStats(&after)
	used := after.TotalAlloc - before.TotalAlloc
	if !strings.Contains(got, want) || used > memoryCap {
		w.Errorf("%s: got %.300q after allocating %d MiB, want %q within %d", name, got, used>>20, want, memoryCap>>20)
	}
}

// numbered repeats a text, with <i> counting from 0 and <next> from 1.
func numbered(format string, n int) string {
	var out strings.Builder
	for i := range n {
		out.WriteString(strings.NewReplacer("<i>", fmt.Sprint(i), "<next>", fmt.Sprint(i+1)).Replace(format))
	}
	return out.String()
}

func list(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }

func push(files map[string]string) string {
	data, _ := json.Marshal(map[string]any{"files": files}) // strings always encode
	return string(data)
}

// doubling is a schema that takes 2^40 steps to check.
var doubling = `{"$ref":"#/$defs/0","$defs":{` + numbered(`"<i>":{"allOf":[{"$ref":"#/$defs/<next>"},{"$ref":"#/$defs/<next>"}]},`, 40) + `"40":{}}}`

func TestABodyPastALimitIsRefusedCheaply(t *testing.T) {
	const turns, agents, model = "POST /v1/sessions/s/turns", "PUT /v1/agents/a", "model: {provider: scripted}\n"
	laughs := "a0: &a0 lol\n" + numbered("a<next>: &a<next> "+list("*a<i>", 9)+"\n", 30)
	many := map[string]string{"agent.yaml": model}
	for i := range 3000 {
		many[fmt.Sprintf("skills/a/%d.md", i)] = "x"
	}
	play(t, func(w *world) {
		for name, c := range map[string]struct{ route, body, want string }{
			"deep JSON":       {turns, `{"metadata":` + strings.Repeat("[", 5<<20), "more than 128 levels"},
			"many values":     {turns, `{"input":` + list("0", 2<<20) + "}", "500000 values"},
			"many parts":      {turns, `{"input":` + list("{}", 200_000) + "}", "1 to 100 parts"},
			"many blocks":     {turns, `{"input":"Hi","context":` + list("{}", 200_000) + "}", "up to 256 blocks"},
			"long input":      {turns, `{"input":"` + strings.Repeat("x", 5<<20) + `"}`, "over the limit of 4194304"},
			"long key":        {turns, `{"` + strings.Repeat("x", 5<<20) + `":1}`, "unknown field"},
			"huge number":     {turns, `{"input":"Hi","output_schema":{"maximum":1e999999999}}`, "out of range"},
			"huge patterns":   {turns, `{"input":"Hi","output_schema":{"allOf":[` + numbered(`{"pattern":"<i>`+strings.Repeat("a{1000}", 50)+`"},`, 150) + `{}]}}`, "patterns are over the limit"},
			"gzip":            {turns, compress(strings.Repeat(" ", 64<<20)), "gzip"},
			"many chat parts": {"POST /v1/agents/clerk/ai-sdk", `{"id":"n","messages":[{"role":"user","parts":` + list("{}", 200_000) + "}]}", "over the limit of 20000"},
			"alias bomb":      {agents, model + laughs, "aliases expanded"},
			"merge bomb":      {agents, model + "a0: &a0 {k: v}\n" + numbered("a<next>: &a<next> {<<: "+list("*a<i>", 9)+"}\n", 30), "aliases expanded"},
			"text bomb":       {agents, model + "a: &a " + strings.Repeat("x", 500_000) + "\nb: " + list("*a", 1000), "aliases expanded"},
			"alias of itself": {agents, model + "a: &a [*a]", "contains itself"},
			"deep YAML":       {agents, model + "a: " + strings.Repeat("[", 900_000), "max depth"},
			"long YAML":       {agents, model + strings.Repeat("#\n", 1<<20), "over the limit of 1 MiB"},
			"many files":      {agents, push(many), "2048 files"},
			"many scenes":     {agents, "model: {provider: scripted, script: " + list("{say: a}", 2000) + "}", "1024"},
			"huge scene":      {agents, "model: {provider: scripted, script: [{say: a, when: '" + strings.Repeat("a{1000}", 2000) + "'}]}", "patterns are over the limit"},
			"bomb in a skill": {agents, push(map[string]string{"agent.yaml": model, "skills/a/SKILL.md": "---\n" + laughs + "name: *a30\n---\n"}), "description"},
		} {
			w.capped(name, c.want, func() string { return w.refusal(w.do(c.route, c.body)) })
		}
		w.capped("declared gzip", "Content-Encoding", func() string {
			return w.refusal(w.do(agents, compress(model), "Content-Encoding", "GZIP"))
		})
		w.capped("endless", "over the limit of 6291456 bytes", func() string {
			answer := httptest.NewRecorder()
			w.api.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "http://localhost/v1/sessions", endless{}))
			return w.refusal(answer)
		})
		w.capped("deep message", "more than 128 levels", func() string { return w.deliver(false, strings.Repeat(`{"detail":`, 90_000)) })
	})
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestATurnThatWouldRunAwayFails(t *testing.T) {
	for _, c := range []struct{ say, fields, want string }{
		{"{}", `"input":"Hi","output_schema":` + doubling, "more than 500000 steps"},
		{strings.Repeat("{{input}}", 10_000), `"input":"` + strings.Repeat("x", 200_000) + `"`, "more than 16 MiB"},
	} {
		play(t, func(w *world) {
			w.want("PUT /v1/agents/a", "model: {provider: scripted, script: [{say: '"+c.say+"'}]}", http.StatusOK)
			w.want("POST /v1/sessions/n/turns", `{"id":"t","agent":"a",`+c.fields+"}", http.StatusAccepted)
			w.work()
			if got := fmt.Sprint(w.turn("n", "t").Error); !strings.Contains(got, c.want) {
				w.Errorf("got %s, want %q", got, c.want)
			}
		})
	}
}

func TestASessionHasAThousandForks(t *testing.T) {
	play(t, func(w *world) {
		for i := range 1000 {
			w.want("POST /v1/sessions/s/branches", fmt.Sprintf(`{"name":"b%d","at":1}`, i), http.StatusCreated)
		}
		w.want("POST /v1/sessions/s/branches", `{"name":"more"}`, http.StatusRequestEntityTooLarge)
	})
}
