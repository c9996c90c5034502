package input

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/store"
)

func (w *world) commits(journal string) []store.Commit {
	commits, err := w.store.Read(w.Context(), journal, 1, 1000)
	w.check(err)
	return commits
}

// damaged is a store in which one commit reads differently.
type damaged struct {
	store.Store
	journal string
	commit  store.Commit
}

func (d damaged) swap(journal string, c store.Commit) store.Commit {
	if journal == d.journal && c.Seq == d.commit.Seq {
		return d.commit
	}
	return c
}

func (d damaged) Read(ctx context.Context, journal string, from uint64, limit int) ([]store.Commit, error) {
	commits, err := d.Store.Read(ctx, journal, from, limit)
	commits = slices.Clone(commits)
	for i, c := range commits {
		commits[i] = d.swap(journal, c)
	}
	return commits, err
}

func (d damaged) Last(ctx context.Context, journal string, upTo uint64) (store.Commit, error) {
	c, err := d.Store.Last(ctx, journal, upTo)
	return d.swap(journal, c), err
}

func (w *world) inflate(stored []byte) string {
	if stored[1] != 'z' {
		return string(stored[2:])
	}
	r, err := gzip.NewReader(bytes.NewReader(stored[2:]))
	w.check(err)
	text, err := io.ReadAll(r)
	w.check(err)
	return string(text)
}

// A commit in which one text has become another is read, or is an error. It
// never ends the process, nor makes the session seem to be missing.
func FuzzCommit(f *testing.F) {
	for at := range uint8(16) {
		f.Add(at, `"turn":"t1"`, `"turn":"t9"`)
		f.Add(at, `"events":[`, `"events":[{"turn_ended":{}},{"call_finished":{"call":"x"}},`)
		f.Add(at, `"events":[`, `"events":[],"was":[`)
		f.Add(at, `":{`, `":null},{"answered":{`)
		f.Add(at, `"nonce"`, `"snapshot":"gone","nonce"`)
	}
	f.Fuzz(func(t *testing.T, at uint8, old, text string) {
		play(t, func(w *world) {
			commits := w.commits(w.journal())
			c := commits[int(at)%len(commits)]
			c.Data = []byte("\x01j" + strings.Replace(w.inflate(c.Data), old, text, 1))
			cold, ctx, ref := w.process(damaged{w.store, w.journal(), c}), w.Context(), engine.Ref{Session: "s"}
			read := func(view any, err error) {
				if refusal, ok := errors.AsType[*engine.Error](err); ok && refusal.Code == "session_not_found" && !strings.Contains(text, "deleted") {
					w.Errorf("%s: %v", c.Data[2:], err)
				}
				_, err = json.Marshal(view)
				w.check(err)
			}
			read(cold.Session(ctx, caller, ref))
			read(cold.Turns(ctx, caller, ref, engine.Page{}))
			read(cold.Messages(ctx, caller, ref, engine.Page{}))
			read(cold.Events(ctx, caller, ref, engine.Page{}))
		})
	})
}
