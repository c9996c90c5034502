package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/internal/schema"
)

// adoptSchema compiles a schema that a server or a package wrote. One that is valid is
// shown to the model as it is, and any other in the form of draft 2020-12 if it has one.
func (t *Tool) adoptSchema(m mode) (err error) {
	if t.InputSchema, err = objectSchema(t.InputSchema); err != nil {
		return err
	}
	if t.schema, err = m.compile(t.InputSchema); err == nil {
		t.honourNullable(m)
		return nil
	}
	if errors.Is(err, schema.ErrTooLarge) {
		return err
	}
	text := modernize(gjson.ParseBytes(t.InputSchema), nil, 0)
	if root := gjson.Parse(text); t.MCP != nil { // a package's author can mend a reference, and is told to
		text = modernize(root, func(ref string) bool { return !resolves(root, ref) }, 0)
	}
	if t.InputSchema, err = objectSchema([]byte(text)); err == nil {
		t.schema, err = m.compile(t.InputSchema)
	}
	return err
}

// honourNullable lets null pass where OpenAPI's keyword allows it. Otherwise it would be
// left out as a slip, where it may mean "clear this field".
func (t *Tool) honourNullable(m mode) {
	if t.schema == nil || !bytes.Contains(t.InputSchema, []byte(`"nullable":true`)) {
		return
	}
	root := gjson.ParseBytes(t.InputSchema)
	text := modernize(root, nil, 0)
	if draft := root.Get("$schema"); strings.Contains(draft.Str, "draft-0") && !strings.Contains(text, `"prefixItems"`) {
		text = `{"$schema":"http://json-schema.org/draft-07/schema#",` + text[1:] // the older drafts enforce format
	}
	if compiled, err := m.compile([]byte(text)); err == nil {
		t.schema = compiled
	}
}

// objectSchema returns a schema that says it is of an object, as providers insist.
func objectSchema(text json.RawMessage) (json.RawMessage, error) {
	var compact bytes.Buffer
	if json.Compact(&compact, text) != nil || !bytes.HasPrefix(compact.Bytes(), []byte(`{"`)) {
		return json.RawMessage(`{"type":"object","properties":{}}`), nil
	}
	root := gjson.ParseBytes(compact.Bytes())
	kind := root.Get("type")
	if kind.Str == "object" {
		return compact.Bytes(), nil
	}
	if types := typeNames(kind); len(types) > 0 && !slices.Contains(types, `"object"`) {
		return nil, errors.New("its type must be object")
	}
	members := []string{`"type":"object"`}
	for key, value := range root.ForEach {
		if key.Str != "type" {
			members = append(members, key.Raw+":"+value.Raw)
		}
	}
	return []byte(joinObject(members)), nil
}

// maxSchemaDepth is deeper than any schema that compiles.
const maxSchemaDepth = 64

// modernize rewrites the habits of older drafts, of OpenAPI and of careless encoders,
// and keeps the order of keys. A $ref that is broken, if that is set, comes to allow anything.
func modernize(s gjson.Result, broken func(ref string) bool, depth int) string {
	inner := func(s gjson.Result) string { return modernize(s, broken, depth+1) }
	var members []string
	if s.IsArray() && depth < maxSchemaDepth {
		for _, item := range s.Array() {
			members = append(members, inner(item))
		}
		return joinArray(members)
	}
	if !s.IsObject() || depth >= maxSchemaDepth {
		return s.Raw
	}
	fields, seen := s.Map(), map[string]bool{}
	add := func(key, value string) {
		if value != "" && !seen[key] {
			members, seen[key] = append(members, key+":"+value), true
		}
	}
	for key, value := range s.ForEach {
		switch name := key.Str; {
		case value.Type == gjson.Null && name != "const" && name != "default":
		case name == "$ref" && broken != nil && broken(value.Str):
		case name == "items" && value.IsArray():
			if len(value.Array()) > 0 {
				add(`"prefixItems"`, inner(value))
			}
		case name == "additionalItems":
			if fields["items"].IsArray() {
				add(`"items"`, inner(value))
			}
		case slices.Contains(schemaKeywords, name):
			if value.Raw != "[]" {
				add(key.Raw, inner(value))
			}
		case slices.Contains(schemaMapKeywords, name) && (value.IsObject() || value.Raw == "[]"): // PHP writes {} as []
			var named []string
			for name, s := range value.ForEach {
				named = append(named, name.Raw+":"+inner(s))
			}
			add(key.Raw, joinObject(named))
		default:
			add(key.Raw, modernKeyword(name, value, fields))
		}
	}
	add(`"required"`, requiredNames(fields))
	return joinObject(members)
}

// modernKeyword returns the value for a keyword that holds no schema, or "" to leave it out.
func modernKeyword(name string, value gjson.Result, fields map[string]gjson.Result) string {
	nullable := fields["nullable"].Type == gjson.True
	switch name {
	case "$schema", "nullable":
		return ""
	case "$id":
		if strings.Contains(value.Str, "#") || value.Type != gjson.String {
			return ""
		}
	case "type":
		types := typeNames(value)
		if nullable && len(types) > 0 {
			types = distinct(append(types, `"null"`))
		}
		if len(types) > 1 {
			return joinArray(types)
		}
		return strings.Join(types, "")
	case "enum":
		if nullable && value.IsArray() {
			return joinArray(distinct(append(rawItems(value), "null")))
		}
	case "required":
		return requiredNames(fields)
	case "examples":
		return joinArray(rawItems(value))
	case "minimum", "maximum":
		if fields["exclusiveM"+name[1:]].Type == gjson.True {
			return ""
		}
		return unquoteNumber(value)
	case "exclusiveMinimum", "exclusiveMaximum":
		if value.Type == gjson.True {
			return unquoteNumber(fields["m"+strings.TrimPrefix(name, "exclusiveM")])
		}
		if value.Type == gjson.False {
			return ""
		}
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		return unquoteNumber(value) // Protocol Buffers quotes a 64-bit number
	}
	return value.Raw
}

// typeAliases are what programming languages call JSON's types.
var typeAliases = map[string]string{
	"str": "string", "int": "integer", "long": "integer", "float": "number", "double": "number",
	"bool": "boolean", "list": "array", "dict": "object",
}

// typeNames returns the types that a type keyword allows, as JSON. None means any.
func typeNames(keyword gjson.Result) (types []string) {
	for _, item := range keyword.Array() {
		name := strings.ToLower(item.Str)
		if item.Type == gjson.String && (name == "any" || name == "") {
			return nil
		}
		literal, _ := json.Marshal(cmp.Or(typeAliases[name], name)) // a string always encodes
		types = append(types, string(literal))
	}
	return distinct(types)
}

// requiredNames gathers a schema's list, and the properties that say required: true.
func requiredNames(fields map[string]gjson.Result) string {
	var names []string
	if !fields["required"].IsBool() {
		names = rawItems(fields["required"])
	}
	for name, property := range fields["properties"].ForEach {
		if property.Get("required").Type == gjson.True {
			names = append(names, name.Raw)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return joinArray(distinct(names))
}

// resolves reports whether a $ref could lead to a part of root.
func resolves(root gjson.Result, ref string) bool {
	pointer, ok := strings.CutPrefix(ref, "#/")
	if !ok { // the root, an anchor or an $id
		name := strings.TrimPrefix(ref, "#")
		return name == "" || strings.Contains(root.Raw, `"$anchor":"`+name+`"`) || strings.Contains(root.Raw, `"$id":"`+strings.Split(name, "#")[0]+`"`)
	}
	if decoded, err := url.PathUnescape(pointer); err == nil {
		pointer = decoded
	}
	for key := range strings.SplitSeq(pointer, "/") {
		root = root.Get(gjson.Escape(strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~")))
	}
	return root.Exists()
}

func unquoteNumber(value gjson.Result) string {
	if gjson.Valid(value.Str) && gjson.Parse(value.Str).Type == gjson.Number {
		return value.Str
	}
	return value.Raw
}

// rawItems returns the items of a list as JSON. Any other value is a list of itself.
func rawItems(list gjson.Result) (items []string) {
	for _, item := range list.Array() {
		items = append(items, item.Raw)
	}
	return items
}

func distinct(list []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(list, func(item string) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

func joinObject(members []string) string { return "{" + strings.Join(members, ",") + "}" }
func joinArray(items []string) string    { return "[" + strings.Join(items, ",") + "]" }
