package sim

// checkFence requires that once a worker has committed to a journal, none that
// committed before it does again. What a worker delivers to other journals is input.
func checkFence(w *world, _ *history) {
	holder := map[string]*invocation{}
	type tenure struct {
		journal string
		worker  *invocation
	}
	successor := map[tenure]*invocation{}
	for _, c := range w.archive.commits {
		if c.by.function != "run" || c.by.journal != c.journal {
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
