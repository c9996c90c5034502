package engine_test

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/store"
)

// damaged is a scenario with a session that the first release stored. It had six good
// turns, the third with a call. Turns 7 to 9 were refused for a temperature, which
// emptied the window. Turn 10, with a call, came after the setting was reverted.
func damaged(t *testing.T, play func(*world)) {
	t.Helper()
	scenario(t, func(w *world) {
		file := must(os.Open("testdata/rolled-back-by-release-1.json.gz"))(w)
		var stored struct {
			Journal string
			Commits []store.Commit
			Records []store.Record
		}
		w.check(json.NewDecoder(must(gzip.NewReader(file))(w)).Decode(&stored))
		w.check(file.Close())
		for _, c := range stored.Commits {
			w.check(w.store.Append(w.Context(), stored.Journal, c))
		}
		for _, r := range stored.Records {
			w.check(w.store.Put(w.Context(), r, store.Any))
		}
		play(w)
	})
}

func (w *world) restore(ref engine.Ref) int {
	w.Helper()
	return must(w.process().Restore(w.Context(), caller, ref))(w).Messages
}

func TestARestoreBringsBackWhatTheFirstReleaseDropped(t *testing.T) {
	damaged(t, func(w *world) {
		epoch := w.ledger().PrefixEpoch
		w.equal([]int{w.restore(main), w.restore(main)}, []int{17, 0})
		w.equal(w.ledger().PrefixEpoch, epoch+1)
		events := w.events(main, "window.restored")
		w.equal([]int{len(events), events[0].Messages}, []int{1, 17})

		w.equal(w.say("11", "and?").Status, "completed")
		var inputs, calls, results []string
		for _, m := range w.requests[0].Messages {
			switch {
			case m.Role == model.User:
				inputs = append(inputs, m.Text())
			case m.Role == model.Tool:
				results = append(results, m.CallID)
			case len(m.Calls) > 0:
				calls = append(calls, m.Calls[0].ID)
			}
		}
		w.equal(inputs, []string{
			"fact 1", "fact 2", `lookup {"fact":3}`, "fact 4", "fact 5", "fact 6",
			"refused 7", "refused 8", "refused 9", `lookup {"after":"revert"}`, "and?",
		})
		w.equal(calls, results)
		w.equal([]any{len(calls), calls[0] == calls[1]}, []any{2, false}) // the model gave both one id
		w.equal([]any{w.restore(main), w.ran()}, []any{0, ""})
	})
}

func TestARestoreIsForOneIdleBranch(t *testing.T) {
	damaged(t, func(w *world) {
		refused := func(ref engine.Ref, code string) {
			_, err := w.process().Restore(w.Context(), caller, ref)
			w.refused(err, code)
		}
		w.check(w.fork(engine.ForkRequest{Name: "a"}))
		w.equal(w.restore(on("a")), 17)
		w.say("11", refund17)
		w.equal(strings.Contains(w.shown(), "fact 1"), false)
		refused(main, "branch_busy")
		must(w.process().Merge(w.Context(), caller, on("a"), ""))(w)
		refused(on("a"), "branch_merged")
		refused(on("b"), "branch_not_found")
		refused(engine.Ref{Session: "other"}, "session_not_found")
	})
}

func TestAnInputIsShownOnceAfterARetryAndARestore(t *testing.T) {
	damaged(t, func(w *world) {
		w.equal(w.retry("8").Status, "completed")
		w.equal(w.restore(main), 16)
		_, err := w.process().Retry(w.Context(), caller, main, "9")
		w.refused(err, "turn_overtaken")
		w.say("11", "and?")
		w.equal([]int{strings.Count(w.shown(), "refused 8"), strings.Count(w.shown(), "refused 9")}, []int{1, 1})
	})
}
