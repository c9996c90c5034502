package modelwire

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/tarry-run/tarry/engine/model"
)

// An OutputFormat is a service's way to hold an answer to a schema.
type OutputFormat struct {
	// Path is its place in the request's body, such as "text.format".
	Path string
	// Wrap returns the value to put there.
	Wrap func(schema json.RawMessage) any
	// AllRequired is set if the service has no optional properties.
	AllRequired bool
	// Keywords lists those that it enforces, beyond the ones that all do.
	Keywords []string
}

// addTo returns req's options with its output schema in them. It reports false
// if there is none, the service cannot express it, or the options have their own.
func (f *OutputFormat) addTo(req model.Request) (json.RawMessage, bool) {
	if f == nil || req.Summary {
		return nil, false
	}
	schema := gjson.ParseBytes(req.OutputSchema)
	if schema.Get("type").Str != "object" || schema.Get("anyOf").Exists() || !f.expresses(schema) {
		return nil, false
	}
	options := gjson.Parse(cmp.Or(string(req.Model.Options), "{}"))
	field, _, _ := strings.Cut(f.Path, ".")
	if holder := options.Get(field); !options.IsObject() || options.Get(f.Path).Exists() || holder.Exists() && !holder.IsObject() {
		return nil, false
	}
	merged, err := sjson.Set(options.Raw, f.Path, f.Wrap(json.RawMessage(schema.Raw)))
	return json.RawMessage(merged), err == nil
}

// expresses reports whether the service takes schema as it is. Each wants every
// object closed, and closing one would forbid answers that the schema allows.
func (f *OutputFormat) expresses(schema gjson.Result) bool {
	var inner []gjson.Result
	var typed bool
	for name, value := range schema.Map() {
		switch name {
		case "type":
			typed = true
			if !f.complete(schema, value.Raw) {
				return false
			}
		case "$ref":
			typed = strings.HasPrefix(value.Str, "#")
		case "anyOf":
			typed, inner = true, append(inner, value.Array()...)
		case "properties", "$defs":
			inner = append(inner, value.Get("@values").Array()...)
		case "items":
			inner = append(inner, value)
		case "$schema", "title", "description", "enum", "const", "required", "additionalProperties":
		default:
			if !slices.Contains(f.Keywords, name) {
				return false
			}
		}
	}
	return typed && !slices.ContainsFunc(inner, func(s gjson.Result) bool { return !f.expresses(s) })
}

// complete reports whether schema says all that the service needs of its types.
func (f *OutputFormat) complete(schema gjson.Result, types string) bool {
	if strings.Contains(types, `"array"`) && !schema.Get("items").IsObject() {
		return false
	}
	if !strings.Contains(types, `"object"`) {
		return true
	}
	required := schema.Get("required").Array()
	for name := range schema.Get("properties").Map() {
		if f.AllRequired && !slices.ContainsFunc(required, func(r gjson.Result) bool { return r.Str == name }) {
			return false
		}
	}
	return schema.Get("properties").IsObject() && schema.Get("additionalProperties").Type == gjson.False
}
