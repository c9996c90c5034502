package agent

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tarry-run/tarry/engine/internal/schema"
)

// The keywords of JSON Schema, by what they hold.
var (
	schemaKeywords = strings.Fields(`additionalItems additionalProperties allOf anyOf contains contentSchema
		else if items not oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties`)
	schemaMapKeywords = strings.Fields(`$defs definitions dependencies dependentSchemas patternProperties properties`)
	keywords          = slices.Concat(schemaKeywords, schemaMapKeywords, strings.Fields(`$anchor $comment
		$dynamicAnchor $dynamicRef $id $ref $schema const contentEncoding contentMediaType default
		dependentRequired deprecated description enum example examples exclusiveMaximum exclusiveMinimum
		format id maxContains maximum maxItems maxLength maxProperties minContains minimum minItems minLength
		minProperties multipleOf pattern readOnly required title type uniqueItems writeOnly`))
)

// unknownKeywords says what becomes of a keyword that is close to no real one.
type unknownKeywords int

const (
	allowUnknown unknownKeywords = iota
	refuseUnknown
)

// checkKeywords finds misspelt keywords, which JSON Schema ignores: the schema
// would check less than it seems to.
func checkKeywords(f field, unknown unknownKeywords) {
	if f.node.Kind == yaml.SequenceNode {
		for _, item := range f.list() {
			checkKeywords(item, unknown)
		}
	}
	for key, value := range f.entries() {
		switch {
		case slices.Contains(schemaKeywords, key):
			checkKeywords(value, unknown)
		case slices.Contains(schemaMapKeywords, key):
			for _, named := range value.entries() {
				checkKeywords(named, unknown)
			}
		case slices.Contains(keywords, key), strings.HasPrefix(key, "x-"):
		default:
			if near, ok := closestSpelling(key, keywords); ok {
				value.lint("not a JSON Schema keyword; did you mean %q?", near)
			} else if unknown == refuseUnknown {
				value.lint("not a JSON Schema keyword; name an argument as in {properties: {amount: {maximum: 100}}}")
			}
		}
	}
}

// compile compiles the schema that the field stands for.
func (f field) compile(text []byte) *schema.Schema {
	compiled, err := f.problems.mode.compile(text)
	if err != nil {
		f.unreadable("not a valid JSON Schema: %v", err)
	}
	return compiled
}
