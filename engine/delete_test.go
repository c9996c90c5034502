package engine_test

import (
	"testing"

	"github.com/tarry-run/tarry/engine"
)

func TestDescendantsAreGoneWhenADeleteReturns(t *testing.T) {
	family(t, "", func(w *world) {
		w.say("1", spawn(spawn("hello")))
		fork := engine.Ref{Session: "s", Branch: "b"}
		must(w.process().Fork(w.Context(), caller, "s", engine.ForkRequest{Name: "b"}))(w)
		must(w.process().Send(w.Context(), caller, fork, request("2", spawn("hello"))))(w)
		w.work()
		child := w.children("s")[0]
		forked := must(w.process().Children(w.Context(), caller, fork, engine.Page{}))(w).Data[0]
		descendants := []engine.Session{child, w.children(child.ID)[0], forked}

		w.check(w.process().DeleteSession(w.Context(), caller, "s"))
		for _, s := range descendants {
			_, err := w.process().Session(w.Context(), caller, engine.Ref{Session: s.ID})
			w.refused(err, "session_not_found")
		}
	})
}
