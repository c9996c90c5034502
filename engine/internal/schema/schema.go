// Package schema checks JSON written by a model against a JSON Schema. Its
// errors are short, and the same in every process.
package schema

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// An error lists at most maxFaults faults, of maxFaultLength characters each.
const (
	maxFaults      = 5
	maxFaultLength = 300
)

// Limits on a schema, in bytes. Compiling takes time in the square of its structure,
// which is all but its descriptions.
const (
	maxSize      = 512 << 10
	maxStructure = 64 << 10
)

// ErrTooLarge means that a schema was refused for its size.
var ErrTooLarge = fmt.Errorf("over the limit of %d KiB, or %d KiB with descriptions", maxStructure>>10, maxSize>>10)

// location is the address that the compiler knows a schema by.
const location = "schema:///schema"

// Schema is a compiled JSON Schema, safe to share between goroutines.
type Schema struct {
	root  *jsonschema.Schema
	meter meter
}

// Compile reads a schema, as draft 2020-12 unless it names another. A $ref may
// only point inside it: no file or URL is ever loaded.
func Compile(text []byte) (*Schema, error) {
	if len(text) > maxSize {
		return nil, fmt.Errorf("%d bytes are %w", len(text), ErrTooLarge)
	}
	document, err := Parse(string(text))
	if err != nil {
		return nil, err
	}
	if size := len(text) - described(document); size > maxStructure {
		return nil, fmt.Errorf("%d bytes are %w", size, ErrTooLarge)
	}
	return compile(document, maxPatterns)
}

// described returns the size of the descriptions in a schema.
func described(value any) (size int) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			size += described(item)
		}
	case map[string]any:
		text, _ := value["description"].(string)
		size = len(text)
		for _, member := range value {
			size += described(member)
		}
	}
	return size
}

// CompileStored is Compile with no limits, for a schema that Compile accepted
// before it was stored, when the limits may have been wider.
func CompileStored(text []byte) (*Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	return compile(document, math.MaxInt)
}

func compile(document any, patternLimit int) (*Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	s := &Schema{}
	patterns := patterns{compiled: map[string]*pattern{}, limit: patternLimit, meter: &s.meter}
	compiler.UseRegexpEngine(patterns.compile)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	root, err := compiler.Compile(location)
	if patterns.size > patternLimit {
		return nil, errPatterns
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, explain(invalid.Err)
	}
	if _, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, errors.New(`it refers to another document, and none is ever loaded; copy that into $defs and use "#/$defs/NAME"`)
	}
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), location, ""))
	}
	s.root = root
	s.meter.attach(append(dynamicTargets(compiler, document, location+"#"), root)...)
	patterns.compiled = nil
	return s, nil
}

// Validate checks a value from Parse. After ErrTooCostly, it is not known whether
// the value passes.
func (s *Schema) Validate(value any) error {
	faults := s.meter.run(func() error { return s.root.Validate(value) })
	if errors.Is(faults, ErrTooCostly) {
		return faults
	}
	if err := s.CheckCase(value); err != nil {
		return err
	}
	return explain(faults)
}

// explain flattens the library's tree of faults, whose order is a map's.
func explain(err error) error {
	tree, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	return summarize(faults(tree, message.NewPrinter(language.English)))
}

func faults(e *jsonschema.ValidationError, printer *message.Printer) []string {
	var found []string
	for _, cause := range e.Causes {
		found = append(found, faults(cause, printer)...)
	}
	switch k := e.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		slices.Sort(k.Properties)
	case *kind.PropertyNames:
		found = nil
	case *kind.AnyOf, *kind.OneOf:
		if len(found) > 0 {
			return []string{strings.Join(sorted(found), ", or ")}
		}
	}
	if len(found) > 0 {
		return found
	}
	text := strings.ReplaceAll(e.ErrorKind.LocalizedString(printer), location, "")
	return []string{withPath(e.InstanceLocation, text)}
}

func withPath(path []string, text string) string {
	if len(path) > 0 {
		text = strings.Join(path, ".") + ": " + text
	}
	return text
}

func sorted(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

func summarize(faults []string) error {
	faults = sorted(faults)
	if len(faults) == 0 {
		return nil
	}
	if more := len(faults) - maxFaults; more > 0 {
		faults = append(faults[:maxFaults], fmt.Sprintf("and %d more", more))
	}
	for i, fault := range faults {
		// The middle goes: it holds the value, and the ends say what is wrong.
		if r := []rune(fault); len(r) > maxFaultLength {
			faults[i] = string(r[:maxFaultLength/2]) + "…" + string(r[len(r)-maxFaultLength/2:])
		}
	}
	return errors.New(strings.Join(faults, "; "))
}
