package e2e_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/host/stack"
)

// withPublicURL gives the API a second address that outlives a restart, under a
// path as API Gateway's is.
func withPublicURL(w *world) {
	var current atomic.Pointer[stack.Stack]
	server := httptest.NewServer(http.StripPrefix("/live", http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		current.Load().Handler().ServeHTTP(out, r)
	})))
	w.Cleanup(server.Close)
	w.config.PublicURL = server.URL + "/live"
	w.start = func() {
		w.startInProcess()
		current.Store(w.stack)
	}
}

// pushSlow pushes an agent that calls a tool which answers 202, and says the result.
func (w *world) pushSlow(resultTimeout string) {
	w.push(`
model: {provider: scripted, script: [{steps: [{call: {tool: export, input: {}}}]}]}
tools: [{name: export, http: {url: $TOOLS/export}, result_timeout: ` + resultTimeout + `}]
policy: {default: allow}`)
	w.tools.handle("export", func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(http.StatusAccepted) })
}

// startExport returns a turn that waits on its tool, and the URL that the tool got.
func (w *world) startExport(session string) (engine.Turn, string) {
	w.Helper()
	turn := w.await(w.send(session, "go"), "waiting")
	requests := w.tools.calls("export")
	return turn, requests[len(requests)-1].header.Get("Tarry-Callback")
}

// callBack posts as a tool does, with no key, and checks the answer.
func (w *world) callBack(url, body string, status int, says string) {
	w.Helper()
	resp, err := http.Post(url, "application/json", strings.NewReader(body))
	w.ok(err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	w.ok(err)
	equal(w, "the status of "+string(answer), resp.StatusCode, status)
	w.contains(string(answer), says)
}

func TestACallbackAnswersItsOwnCallOnce(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushSlow("1h")
		turn, url := w.startExport("s")
		other, otherURL := w.startExport("other")
		equal(w, "what it waits on", turn.WaitingOn[0].Kind, "callback")
		w.restart()

		// A token is what it names, a dot, and the proof.
		named, proof := url[:strings.LastIndex(url, ".")], url[strings.LastIndex(url, "."):]
		for _, wrong := range []string{url + "A", named, named + otherURL[strings.LastIndex(otherURL, "."):], w.config.PublicURL + "/v1/callbacks/" + turn.WaitingOn[0].ID} {
			w.callBack(wrong, `{"content":"wrong"}`, http.StatusNotFound, "call_not_found")
		}
		w.callBack(url, `{"contents":"rows"}`, http.StatusBadRequest, "contents")
		w.callBack(url, `{}`, http.StatusBadRequest, "content")
		equal(w, "status after the refusals", w.refresh(turn).Status, "waiting")

		w.callBack(url, `{"content":{"rows":3}}`, http.StatusOK, "accepted")
		equal(w, "answer", w.answer(turn), `{"rows":3}`)
		w.callBack(url, `{"content":{"rows":3}}`, http.StatusOK, "accepted")
		w.callBack(url, `{"content":{"rows":4}}`, http.StatusConflict, "already_answered")
		equal(w, "results", w.said("s", "tool"), []string{`{"rows":3}`})

		equal(w, "the other turn", w.refresh(other).Status, "waiting")
		w.callBack(otherURL, `{"content":"disk full","is_error":true}`, http.StatusOK, "accepted")
		equal(w, "its answer", w.answer(other), "The call failed: disk full")
		w.ran("export", "{}", "{}")

		events, err := w.api.Events(w.ctx, "s", 0)
		w.ok(err)
		equal(w, "a reader can see the token", strings.Contains(encode(events)+encode(turn), proof), false)
	}, withPublicURL)
}

func TestACallbackIsRefusedOnceItsCallIsGivenUp(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushSlow("1s")
		w.contains(w.ask("expired", "go"), "Outcome unknown: no result came")
		w.callBack(w.tools.calls("export")[0].header.Get("Tarry-Callback"), `{"content":"late"}`, http.StatusConflict, "given up")

		w.pushSlow("1h")
		turn, url := w.startExport("cancelled")
		w.cancel(turn)
		w.await(turn, "cancelled")
		w.callBack(url, `{"content":"late"}`, http.StatusConflict, "given up")

		_, url = w.startExport("deleted")
		w.ok(w.api.Delete(w.ctx, "deleted"))
		w.callBack(url, `{"content":"late"}`, http.StatusNotFound, "call_not_found")
	}, withPublicURL)
}

func TestTarryDevTakesCallbacksAtItsOwnAddress(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushSlow("1h")
		turn, url := w.startExport("s")
		w.callBack(url, `{"content":"rows"}`, http.StatusOK, "accepted")
		equal(w, "answer", w.answer(turn), "rows")
	}, asProcess)
}

func TestWithoutAPublicURLA202HasAnUnknownOutcome(t *testing.T) {
	scenario(t, func(w *world) {
		w.pushSlow("1h")
		w.contains(w.ask("s", "go"), "Outcome unknown", "a public URL")
	})
}
