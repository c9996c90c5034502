package sim

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
)

const mailPrefix = "mail"

// checkFence requires that once a worker has committed to a journal, none that
// committed before it does again. What a worker delivers to other journals is input, and
// so are the letters that it takes into its own.
func checkFence(w *world, _ *history) {
	holder := map[string]*invocation{}
	type tenure struct {
		journal string
		worker  *invocation
	}
	successor := map[tenure]*invocation{}
	for _, c := range w.archive.commits {
		if c.by.function != "run" || c.by.journal != c.journal || c.letters {
			continue
		}
		if next := successor[tenure{c.journal, c.by}]; next != nil {
			w.failf("the fence", "%s committed %s after %s had taken over", c.by.name, slot(c.journal, c.seq), next.name)
		}
		if old := holder[c.journal]; old != nil && old != c.by {
			successor[tenure{c.journal, old}] = c.by
			if old.returned.After(c.at) {
				w.reached["worker overtaken"]++
			}
		}
		holder[c.journal] = c.by
	}
}

// isInput reports whether a stored commit claims no activation. It starts with a version
// and a letter for its form.
func (w *world) isInput(stored []byte) bool {
	var text io.Reader = bytes.NewReader(stored[2:])
	var err error
	switch stored[1] {
	case 'b':
		stored, err = w.archive.store.GetBlob(unbounded, string(stored[2:]))
		w.must(err)
		return err == nil && w.isInput(stored)
	case 'z':
		text, err = gzip.NewReader(text)
	}
	var commit struct{ Activation uint64 }
	if err == nil {
		err = json.NewDecoder(text).Decode(&commit)
	}
	w.must(err)
	return commit.Activation == 0
}
