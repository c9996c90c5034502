package providertest

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/png" // for DecodeConfig
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Identifier matches the names, and most of the ids, that services take.
var Identifier = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// Rules collects what is wrong with a request, and has the rules that several
// services share. It uses none of the providers' code.
type Rules struct {
	faults []error
	// Images and Widest describe the images so far.
	Images, Widest int
}

// Require records a fault unless ok.
func (r *Rules) Require(ok bool, format string, args ...any) {
	if !ok {
		r.faults = append(r.faults, fmt.Errorf(format, args...))
	}
}

// Err returns the faults.
func (r *Rules) Err() error { return errors.Join(r.faults...) }

var (
	escapes       = regexp.MustCompile(`(?:\\u[0-9a-fA-F]{4})+|\\.`)
	surrogatePair = regexp.MustCompile(`\\ud[89ab]..\\ud[c-f]..`)
	badEscape     = regexp.MustCompile(`\\u(d[89a-f]|0000)`)
)

// Characters checks JSON for NUL, lone surrogates and what is not UTF-8.
func (r *Rules) Characters(raw string) {
	r.Require(utf8.ValidString(raw), "the body is not UTF-8")
	for _, run := range escapes.FindAllString(raw, -1) {
		r.Require(!badEscape.MatchString(surrogatePair.ReplaceAllString(strings.ToLower(run), "")), "NUL or a lone surrogate in %s", run)
	}
}

var localRef = regexp.MustCompile(`"\$ref":"#/([^"]+)"`)

// ToolSchema checks that schema is a plain object's, with none of refused.
func (r *Rules) ToolSchema(schema gjson.Result, refused ...string) {
	r.Require(schema.Get("type").Str == "object", "the type at the root must be object")
	for _, keyword := range append(refused, "anyOf", "oneOf", "allOf", "$ref") {
		r.Require(!schema.Get(keyword).Exists(), "%s is not supported at the top level", keyword)
	}
	for _, ref := range localRef.FindAllStringSubmatch(schema.Raw, -1) {
		r.Require(schema.Get(strings.ReplaceAll(ref[1], "/", ".")).Exists(), "nothing is at #/%s", ref[1])
	}
}

var propertyKey = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// PropertyKeys checks the names of a tool's arguments, as Claude does.
func (r *Rules) PropertyKeys(schema gjson.Result) {
	for name := range schema.Get("properties").Map() {
		r.Require(propertyKey.MatchString(name), "the property key %q does not match %s", name, propertyKey)
	}
}

// OutputSchema checks a schema for structured output, if there is one.
func (r *Rules) OutputSchema(schema gjson.Result, allRequired bool) {
	if schema.Get("type").Str == "object" {
		r.Require(schema.Get("additionalProperties").Type == gjson.False, "additionalProperties must be false")
		r.Require(!allRequired || len(schema.Get("required").Array()) == len(schema.Get("properties").Map()), "every property must be required")
	}
	r.Require(!schema.Get("oneOf").Exists() && !schema.Get("not").Exists(), "oneOf and not are not supported")
	for _, property := range schema.Get("properties").Map() {
		r.OutputSchema(property, allRequired)
	}
}

// File checks that data is what mediaType says, and counts an image.
func (r *Rules) File(mediaType string, data []byte, maxBytes int) Item {
	r.Require(len(data) > 0 && len(data) <= maxBytes, "a file has %d bytes, and may have 1 to %d", len(data), maxBytes)
	isImage := strings.HasPrefix(mediaType, "image/")
	if isImage || mediaType == "application/pdf" {
		r.Require(http.DetectContentType(data) == mediaType, "the file is not %s", mediaType)
	}
	if isImage {
		size, _, _ := image.DecodeConfig(bytes.NewReader(data))
		r.Images, r.Widest = r.Images+1, max(r.Widest, size.Width, size.Height)
	}
	return File(mediaType, data)
}
