package engine_test

import (
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/store"
)

func TestAnUnreadableRecordIsNeverTakenForAnEmptyOne(t *testing.T) {
	for data, want := range map[string]string{
		"\x02j{}":   "newer release",
		"":          "damaged",
		"\x01z???":  "damaged",
		"\x01bgone": "blob gone is missing",
	} {
		scenario(t, func(w *world) {
			w.say("1", "hello")
			journal := w.store.Journals()[0]
			next := must(w.process().Events(w.Context(), caller, main, engine.Page{}))(w).Data[5].Seq + 2
			w.check(w.store.Append(w.Context(), journal, store.Commit{Seq: next, Data: []byte(data)}))
			_, err := w.process().Send(w.Context(), caller, main, request("2", "hello"))
			w.contains(err.Error(), want)

			key := store.Key{Space: "sessions/acme", ID: "s"}
			w.check(w.store.Put(w.Context(), store.Record{Key: key, Version: "damaged", Data: []byte(data)}, store.Any))
			_, err = w.process().Send(w.Context(), caller, main, request("2", "hello"))
			w.contains(err.Error(), want)
		})
	}
}
