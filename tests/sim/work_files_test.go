package sim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/store"
)

const fileRead, fileWrite, fileDelete = "workspace_read", "workspace_write", "workspace_delete"

var generation = regexp.MustCompile(`generation ([\w-]+)`)

// editFiles has some models write, read and delete one file, from whichever branch.
func editFiles(w *world) {
	if !w.chance(0.2) {
		return
	}
	w.agent.builtins = append(w.agent.builtins, "workspace")
	w.agent.habits = append(w.agent.habits, func(_ string, call func(name, input string)) {
		known := ""
		for _, m := range w.agent.heard {
			if found := generation.FindStringSubmatch(m.Text()); found != nil && m.Role == model.Tool {
				known = found[1]
			}
		}
		switch {
		case known != "" && w.chance(0.3):
			call(fileRead, `{"path":"plan"}`)
		case known != "" && w.chance(0.2):
			call(fileDelete, fmt.Sprintf(`{"path":"plan","generation":%q}`, known))
		default:
			content := fmt.Sprint("draft ", w.rng.Uint64(), ".", bulk[:pick(w, 0, 300)]) // the longer goes to a blob
			call(fileWrite, fmt.Sprintf(`{"path":"plan","content":%q,"generation":%q}`, content, pick(w, known, known, known, "")))
		}
	})
	landed := 0
	w.onPut = append(w.onPut, func(r store.Record) {
		if strings.HasSuffix(r.ID, "file/plan") {
			landed++
		}
	})
	w.finally(func(h *history) {
		checkDrafts(w, h)
		checkLandings(w, h, landed)
	})
}

// checkDrafts requires that no two writes replace one generation, and that a
// generation reads as it was written.
func checkDrafts(w *world, h *history) {
	drafts, replaced := map[string]string{}, map[string]bool{}
	w.succeeded(h, fileWrite, func(l *life, e engine.Event, o order) {
		if replaced[o.Generation] && o.Generation != "" {
			w.failf("the workspace", "%s #%d replaces %s, which another write has replaced", l.journal, e.Seq, o.Generation)
		}
		if replaced[o.Generation] = true; o.Generation != "" {
			w.reached["file replaced"]++
		}
		drafts[generation.FindString(e.Message.Content)], _, _ = strings.Cut(o.Content, ".")
	})
	w.succeeded(h, fileRead, func(l *life, e engine.Event, _ order) {
		if draft, known := drafts[generation.FindString(e.Message.Content)]; known && !strings.Contains(e.Message.Content, draft) {
			w.failf("the workspace", "%s #%d reads %.80q, where %q was written", l.journal, e.Seq, e.Message.Content, draft)
		}
		w.reached["file read"]++
	})
}

// checkLandings requires a write to land once if it succeeds, and never if it conflicts.
func checkLandings(w *world, h *history, landed int) {
	least, most := 0, 0
	w.succeeded(h, fileWrite, func(*life, engine.Event, order) { least++ })
	w.succeeded(h, fileDelete, func(*life, engine.Event, order) { w.reached["file deleted"]++ })
	for _, l := range h.lives {
		writes := w.orders(l, fileWrite)
		most += len(writes) + len(w.orders(l, fileDelete)) // a deleted file has forgotten its writes
		for _, e := range l.events {
			if e.Type == "call.completed" && e.Call.Name == fileWrite && strings.Contains(e.Message.Content, "exists, and is at") {
				w.reached["file conflict"]++
				most--
			}
		}
	}
	if landed < least || landed > most && !slices.ContainsFunc(h.lives, w.deleted) {
		w.failf("the workspace", "%d writes landed, and the models were told of %d to %d", landed, least, most)
	}
}
