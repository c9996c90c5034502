package schema

import (
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxSteps bounds one validation. Forty subschemas that each refer twice to the
// next would otherwise take a trillion.
const maxSteps = 500_000

// ErrTooCostly means that a validation was given up.
var ErrTooCostly = fmt.Errorf("checking it against the schema takes more than %d steps", maxSteps)

// meter stops a validation that runs long. The library has no such means, but it
// checks a subschema's format before it goes deeper, so each is given one that counts.
type meter struct {
	mu    sync.Mutex
	ticks int
}

// ticksPerStep divides a step, for the matching of patterns.
const ticksPerStep = 512

func (m *meter) spent() bool { return m.ticks > maxSteps*ticksPerStep }

func (m *meter) charge(steps int) { m.tick(steps * ticksPerStep) }

func (m *meter) tick(ticks int) {
	if m.ticks += ticks; m.spent() {
		panic(ErrTooCostly)
	}
}

func (m *meter) run(validate func() error) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ticks = 0
	defer func() {
		if m.spent() {
			err, _ = recover().(error)
		}
	}()
	return validate()
}

// attach meters the schemas, and all that they lead to.
func (m *meter) attach(schemas ...*jsonschema.Schema) {
	seen := map[*jsonschema.Schema]bool{}
	var visit func(reflect.Value)
	visit = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer, reflect.Interface:
			s, ok := reflect.TypeAssert[*jsonschema.Schema](v)
			if ok && v.Kind() == reflect.Pointer && s != nil {
				if seen[s] {
					return
				}
				seen[s], s.Format = true, m.format(s)
			}
			visit(v.Elem())
		case reflect.Slice, reflect.Map:
			for _, item := range v.Seq2() {
				visit(item)
			}
		case reflect.Struct:
			for _, field := range v.Fields() {
				if field.CanInterface() {
					visit(field)
				}
			}
		}
	}
	visit(reflect.ValueOf(schemas))
}

// format charges beforehand for the subschemas that s will try, as one that fails
// on its type never reaches its own format.
func (m *meter) format(s *jsonschema.Schema) *jsonschema.Format {
	format := jsonschema.Format{Validate: func(any) error { return nil }}
	if s.Format != nil {
		format = *s.Format
	}
	cost := 1 + len(s.AllOf) + len(s.AnyOf) + len(s.OneOf)
	return &jsonschema.Format{Name: format.Name, Validate: func(value any) error {
		m.charge(cost)
		switch value := value.(type) {
		case []any:
			m.charge(len(value))
		case map[string]any:
			m.charge(len(value))
		case string:
			m.charge(len(value) / 256)
		}
		return format.Validate(value)
	}}
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// dynamicTargets returns the subschemas that a $dynamicRef may reach though no
// field of another leads to them.
func dynamicTargets(c *jsonschema.Compiler, value any, at string) (found []*jsonschema.Schema) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			found = append(found, dynamicTargets(c, item, at+"/"+strconv.Itoa(i))...)
		}
	case map[string]any:
		if value["$dynamicAnchor"] != nil || value["$recursiveAnchor"] != nil {
			if s, err := c.Compile(at); err == nil { // else it only looks like a schema
				found = append(found, s)
			}
		}
		for key, item := range value {
			found = append(found, dynamicTargets(c, item, at+"/"+url.PathEscape(pointerEscapes.Replace(key)))...)
		}
	}
	return found
}
