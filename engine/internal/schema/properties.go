package schema

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Properties returns, sorted, the names that the schema declares for the keys
// of the outermost object.
func (s *Schema) Properties() []string { return group(nil).with(s.root).names() }

// CheckCase refuses a key that differs only in letter case from a declared
// property. A schema would leave its value unchecked, and a decoder such as
// Go's would then read it as that property.
func (s *Schema) CheckCase(value any) error {
	return s.meter.run(func() error { return summarize(group(nil).with(s.root).caseFaults(value, nil)) })
}

// group is every schema that may apply to one value.
type group []*jsonschema.Schema

// with adds schemas, and those that they apply to the same value.
func (g group) with(schemas ...*jsonschema.Schema) group {
	for _, s := range schemas {
		if s == nil || slices.Contains(g, s) {
			continue
		}
		g = append(g, s).with(s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else)
		g = g.with(slices.Concat(s.AllOf, s.AnyOf, s.OneOf)...)
		g = g.with(slices.Collect(maps.Values(s.DependentSchemas))...)
		if s.DynamicRef != nil {
			g = g.with(s.DynamicRef.Ref)
		}
	}
	return g
}

func (g group) names() []string {
	var names []string
	for _, s := range g {
		names = append(slices.AppendSeq(names, maps.Keys(s.Properties)), s.Required...)
	}
	return sorted(names)
}

func (g group) property(key string) group {
	var inner group
	for _, s := range g {
		declared, ok := s.Properties[key]
		if !ok {
			declared, _ = s.AdditionalProperties.(*jsonschema.Schema)
		}
		inner = inner.with(declared)
		for pattern, matched := range s.PatternProperties {
			if pattern.MatchString(key) {
				inner = inner.with(matched)
			}
		}
	}
	return inner
}

func (g group) item(i int) group {
	var inner group
	for _, s := range g {
		if i < len(s.PrefixItems) {
			inner = inner.with(s.PrefixItems[i])
		}
		beforeDraft2020, _ := s.Items.(*jsonschema.Schema)
		inner = inner.with(s.Items2020, beforeDraft2020, s.Contains)
	}
	return inner
}

func (g group) caseFaults(value any, path []string) []string {
	if len(g) == 0 {
		return nil
	}
	var found []string
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			found = append(found, g.item(i).caseFaults(item, append(path, strconv.Itoa(i)))...)
		}
	case map[string]any:
		names := g.names()
		for key, item := range value {
			i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key) })
			if i >= 0 && !slices.Contains(names, key) {
				found = append(found, withPath(path, fmt.Sprintf("the key %q must be spelt %q", key, names[i])))
			}
			found = append(found, g.property(key).caseFaults(item, append(path, key))...)
		}
	}
	return found
}
