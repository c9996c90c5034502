package input

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/store"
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

// readAltered reads session s as if one of its commits held another text. That
// may be an error, but never ends the process, nor makes the session seem missing.
func (w *world) readAltered(journal string, seq uint64, text string) {
	cold := w.process(damaged{w.store, journal, store.Commit{Seq: seq, Data: []byte("\x01j" + text)}})
	read := func(_ any, err error) {
		if refusal, ok := errors.AsType[*engine.Error](err); ok && refusal.Code == "session_not_found" && !strings.Contains(text, "deleted") {
			w.Errorf("%s: %v", text, err)
		}
	}
	ctx, ref := w.Context(), engine.Ref{Session: "s"}
	read(cold.Session(ctx, caller, ref))
	read(cold.Turns(ctx, caller, ref, engine.Page{}))
	read(cold.Messages(ctx, caller, ref, engine.Page{}))
	read(cold.Events(ctx, caller, ref, engine.Page{}))
}

func TestACommitThatLacksAnyOneFieldIsReadOrIsAnError(t *testing.T) {
	play(t, func(w *world) {
		w.want("POST /v1/approvals/$APPROVAL", `{"decision":"approve"}`, http.StatusOK)
		w.want("POST /v1/sessions/s/cancel", "", http.StatusOK)
		w.work()
		journal, key, tried := w.journal(), regexp.MustCompile(`"\w+":`), map[string]bool{}
		for _, c := range w.commits(journal) {
			text, previous := w.inflate(c.Data), ""
			for _, at := range key.FindAllStringIndex(text, -1) {
				name := text[at[0]:at[1]]
				if !tried[previous+name] {
					w.readAltered(journal, c.Seq, text[:at[0]]+`"lost":`+text[at[1]:])
				}
				tried[previous+name], previous = true, name
			}
		}
	})
}

func FuzzCommit(f *testing.F) {
	for _, at := range []uint8{0, 5, 11} {
		f.Add(at, `"turn":"t1"`, `"turn":"t9"`)
		f.Add(at, `"events":[`, `"events":[{"turn_ended":{}},{"call_finished":{"call":"x"}},`)
		f.Add(at, `"events":[`, `"events":[{"asked":null},`)
		f.Add(at, `"events":[`, `"events":[],"was":[`)
		f.Add(at, `"nonce"`, `"snapshot":"gone","nonce"`)
	}
	f.Fuzz(func(t *testing.T, at uint8, old, text string) {
		play(t, func(w *world) {
			commits := w.commits(w.journal())
			c := commits[int(at)%len(commits)]
			w.readAltered(w.journal(), c.Seq, strings.Replace(w.inflate(c.Data), old, text, 1))
		})
	})
}
