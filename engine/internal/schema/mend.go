package schema

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

// maxMendDepth bounds the subschemas that are open at once, as they may form a ring.
const maxMendDepth = 8 * maxDepth

// Mend returns text, which Parse accepts, with the slips undone that have one meaning:
// null for an optional property that does not take it, and a value sent as its JSON in
// a string. Whatever passes is left as it was written, as is the order of keys. It
// reports whether the result passes the schema.
func (s *Schema) Mend(text string) (string, bool) {
	value, err := Parse(text)
	if err == nil {
		err = s.meter.run(func() error {
			value = mend(s.root, value, 0)
			return nil
		})
	}
	if err != nil {
		return "", false
	}
	text = rewrite(gjson.Parse(text), value)
	value, err = Parse(text) // what came out of strings may nest too deep
	return text, err == nil && s.Validate(value) == nil
}

func passes(s *jsonschema.Schema, value any) bool { return s == nil || s.Validate(value) == nil }

// mend returns value as near to passing s as it can bring it. It changes nothing in place.
func mend(s *jsonschema.Schema, value any, depth int) any {
	if depth++; depth > maxMendDepth || passes(s, value) {
		return value
	}
	switch v := value.(type) {
	case string:
		if inner, ok := unquote(v); ok {
			if inner = mend(s, inner, depth); passes(s, inner) {
				return inner
			}
		}
		return value
	case []any:
		value = mendItems(s, v, depth)
	case map[string]any:
		value = mendProperties(s, v, depth)
		for _, key := range slices.Sorted(maps.Keys(s.DependentSchemas)) {
			if _, ok := v[key]; ok {
				value = mend(s.DependentSchemas[key], value, depth)
			}
		}
	default:
		return value
	}
	for _, also := range append([]*jsonschema.Schema{s.Ref, s.RecursiveRef}, s.AllOf...) {
		value = mend(also, value, depth)
	}
	if s.DynamicRef != nil {
		value = mend(s.DynamicRef.Ref, value, depth)
	}
	value = mendChoice(s.OneOf, mendChoice(s.AnyOf, value, depth), depth)
	if passes(s.If, value) {
		return mend(s.Then, value, depth)
	}
	return mend(s.Else, value, depth)
}

// unquote returns the value, other than a string, that text is the JSON of.
func unquote(text string) (any, bool) {
	if text == "True" || text == "False" { // as Python prints them
		return text == "True", true
	}
	value, err := Parse(text)
	if inner, ok := value.(string); ok {
		return unquote(inner)
	}
	return value, err == nil
}

func mendItems(s *jsonschema.Schema, items []any, depth int) []any {
	first, rest := s.PrefixItems, s.Items2020
	switch beforeDraft2020 := s.Items.(type) {
	case *jsonschema.Schema:
		rest = beforeDraft2020
	case []*jsonschema.Schema:
		first = beforeDraft2020
		rest, _ = s.AdditionalItems.(*jsonschema.Schema)
	}
	items = slices.Clone(items)
	for i, item := range items {
		if i < len(first) {
			items[i] = mend(first[i], item, depth)
		} else {
			items[i] = mend(rest, item, depth)
		}
	}
	return items
}

func mendProperties(s *jsonschema.Schema, object map[string]any, depth int) map[string]any {
	object = maps.Clone(object)
	patterns := slices.SortedFunc(maps.Keys(s.PatternProperties), func(a, b jsonschema.Regexp) int { return strings.Compare(a.String(), b.String()) })
	for key, value := range object {
		declared, covered := s.Properties[key]
		value = mend(declared, value, depth)
		for _, pattern := range patterns {
			if pattern.MatchString(key) {
				value, covered = mend(s.PatternProperties[pattern], value, depth), true
			}
		}
		if other, ok := s.AdditionalProperties.(*jsonschema.Schema); ok && !covered {
			value = mend(other, value, depth)
		}
		object[key] = value
		if (value == nil || value == "null") && !passes(declared, value) && !slices.Contains(s.Required, key) {
			delete(object, key)
		}
	}
	return object
}

// mendChoice mends value if every alternative that could take it reads it alike.
func mendChoice(alternatives []*jsonschema.Schema, value any, depth int) any {
	if slices.ContainsFunc(alternatives, func(s *jsonschema.Schema) bool { return passes(s, value) }) {
		return value
	}
	var readings []any
	for _, s := range alternatives {
		if reading := mend(s, value, depth); passes(s, reading) {
			readings = append(readings, reading)
		}
	}
	if readings = slices.CompactFunc(readings, reflect.DeepEqual); len(readings) == 1 {
		return readings[0]
	}
	return value
}

// rewrite writes a mended value in the order and spelling of its original.
func rewrite(original gjson.Result, value any) string {
	if _, isText := value.(string); original.Type == gjson.String && !isText {
		return rewrite(gjson.Parse(decodeString(original)), value)
	}
	var members []string
	switch value := value.(type) {
	case []any:
		for i, item := range original.Array() {
			members = append(members, rewrite(item, value[i]))
		}
		return "[" + strings.Join(members, ",") + "]"
	case map[string]any:
		for key, member := range original.ForEach {
			if mended, ok := value[decodeString(key)]; ok {
				members = append(members, key.Raw+":"+rewrite(member, mended))
			}
		}
		return "{" + strings.Join(members, ",") + "}"
	case bool:
		return strconv.FormatBool(value)
	}
	return original.Raw
}

// decodeString reads a string as Parse does. gjson differs on half a surrogate pair.
func decodeString(literal gjson.Result) (text string) {
	_ = json.Unmarshal([]byte(literal.Raw), &text) // Parse has accepted it
	return text
}
