package agent

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxConnections = 64

func (a *Agent) readConnections(f field) {
	if !f.is(yaml.MappingNode, "a mapping of names to {url, bearer_secret}") {
		return
	}
	a.Connections = map[string]HTTP{}
	for id, item := range f.entries() {
		if !identifier.MatchString(id) {
			item.lint("the name is not allowed; use %s", identifierHint)
		}
		a.Connections[id] = *readHTTP(item)
		if strings.ContainsAny(a.Connections[id].URL, "?#") {
			item.lint("url: a base URL takes no query or fragment; name a credential with bearer_secret")
		}
	}
	if len(a.Connections) > maxConnections {
		f.lint("%d entries are over the limit of %d", len(a.Connections), maxConnections)
	}
}
