package compat

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// agent.yaml and the input queues publish no schema, so their facts come from
// trying samples: each one whole, which shows that its keys are read, and then
// without each key, which shows what is optional and what it defaults to.

func fromYAML[T any](t *testing.T, text string) (value T) {
	t.Helper()
	check(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

// without stands between the name of a sample and the key that it is tried without.
const without = " without "

// freeForm lists the keys whose content is the user's own.
var freeForm = []string{"input_schema", "output_schema", "options", "when", "input", "metadata"}

// withoutEach yields the path of each key in value, and a copy that lacks it.
func withoutEach(value any) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		switch value := value.(type) {
		case object:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				lacking := maps.Clone(value)
				delete(lacking, key)
				if !yield("."+key, lacking) {
					return
				}
				if slices.Contains(freeForm, key) {
					continue
				}
				for path, inner := range withoutEach(value[key]) {
					changed := maps.Clone(value)
					changed[key] = inner
					if !yield("."+key+path, changed) {
						return
					}
				}
			}
		case []any:
			for i, item := range value {
				for path, inner := range withoutEach(item) {
					changed := slices.Clone(value)
					changed[i] = inner
					if !yield(fmt.Sprintf("[%d]%s", i, path), changed) {
						return
					}
				}
			}
		}
	}
}

// outcome is what came of a sample: some values by name, or why it was refused.
type outcome struct {
	values  map[string]string
	refusal string
}

// addOutcome states how got differs from base, the outcome of the subject baseName.
func (s facts) addOutcome(subject string, got outcome, baseName string, base outcome) {
	if got.refusal != "" {
		s.add(subject, refused, strings.ReplaceAll(got.refusal, "\n", "; "))
		return
	}
	if baseName == "" {
		s.add(subject, "is", "handled")
	} else {
		s.add(subject, like, baseName)
	}
	for name, value := range got.values {
		if base.values[name] != value {
			s.add(subject, "gives "+name, value)
		}
	}
}

// flatten adds the leaves of a JSON value by path. An item that has a name goes
// by it, so that an added one shifts no other.
func flatten(into map[string]string, path string, value any) {
	switch value := value.(type) {
	case object:
		for key, inner := range value {
			flatten(into, strings.TrimPrefix(path+"."+key, "."), inner)
		}
	case []any:
		for i, item := range value {
			var key any = i
			if name := at[string](item, "Name"); name != "" {
				key = name
			}
			flatten(into, fmt.Sprintf("%s[%v]", path, key), item)
		}
	default:
		into[path] = toJSON(value)
	}
}
