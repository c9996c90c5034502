package agent

import (
	"slices"

	"github.com/tarry-run/tarry/engine/internal/builtin"
)

func (a *Agent) readMemory(f field) {
	f.mapping(keys{"scopes": func(f field) {
		a.MemoryScopes = []string{}
		for _, item := range f.list() {
			name := item.text()
			if !slices.Contains(builtin.MemoryScopes, name) {
				item.unreadable("unknown scope %.60q; %s", name, suggest(name, builtin.MemoryScopes))
			}
			a.MemoryScopes = append(a.MemoryScopes, name)
		}
		if len(a.MemoryScopes) == 0 {
			f.lint("name at least one scope; for no memory, leave it out of builtins and grants")
		}
	}})
}
