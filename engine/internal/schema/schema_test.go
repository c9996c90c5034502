package schema

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func validate(t *testing.T, schema, text string) error {
	t.Helper()
	s, err := Compile([]byte(schema))
	value, parseErr := Parse(text)
	if err != nil || parseErr != nil {
		t.Fatal(err, parseErr)
	}
	return s.Validate(value)
}

func TestAValidationThatWouldNotEndIsGivenUp(t *testing.T) {
	var chain strings.Builder
	for i := range 40 {
		fmt.Fprintf(&chain, `"%d":{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]},`, i, i+1)
	}
	for name, schema := range map[string]string{
		"references": `{"not":{"$ref":"#/$defs/0"},"$defs":{` + chain.String() + `"40":{}}}`,
		"recursion":  `{"$schema":"http://json-schema.org/draft-07/schema#","allOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"}}]}`,
		"a dynamic reference": `{"$ref":"inner","$defs":{` + chain.String() + `"40":{},"a/b c":{"$dynamicAnchor":"x","$ref":"#/$defs/0"},` +
			`"inner":{"$id":"inner","$dynamicRef":"#x","$defs":{"x":{"$dynamicAnchor":"x"}}}}}`,
	} {
		if err := validate(t, schema, strings.Repeat("[", 60)+strings.Repeat("]", 60)); !errors.Is(err, ErrTooCostly) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTheLargestArgumentsAreStillChecked(t *testing.T) {
	numbers := "[" + strings.Repeat("1,", 128<<10)
	if err := validate(t, `{"items":{"type":"number"}}`, numbers+`"x"]`); err == nil || !strings.Contains(err.Error(), "want number") {
		t.Errorf("got %v", err)
	}
}

func TestMeteringKeepsFormats(t *testing.T) {
	const schema = `{"$schema":"http://json-schema.org/draft-07/schema#","items":{"format":"regex"}}`
	if err := validate(t, schema, `["`+strings.Repeat(`a{1000}","`, 200)+`("]`); err == nil || !strings.HasPrefix(err.Error(), "200: ") {
		t.Errorf("got %v", err)
	}
}

// A verdict is the same each time, and for every spelling of a value.
func FuzzValidate(f *testing.F) {
	f.Add(`{"properties":{"a":{"multipleOf":0.1,"anyOf":[{"maximum":5},{"$ref":"#"}]}},"required":["a"]}`, `{"a":1.7e1}`)
	f.Add(`{"items":{"pattern":"^a{2}$"},"uniqueItems":true,"unevaluatedItems":false}`, `["aa",-0,1e-400]`)
	f.Add(`{"$dynamicAnchor":"a","patternProperties":{"b":{"$dynamicRef":"#a"}},"enum":[{"b":{}}]}`, `{"b":{"B":1}}`)
	f.Fuzz(func(t *testing.T, schema, text string) {
		s, err := Compile([]byte(schema))
		value, parseErr := Parse(text)
		if err != nil || parseErr != nil {
			return
		}
		first := s.Validate(value)
		if again := s.Validate(value); fmt.Sprint(again) != fmt.Sprint(first) {
			t.Errorf("got %v, then %v", first, again)
		}
		canonical := Canonical(text)
		if same, err := Parse(canonical); Canonical(canonical) != canonical || err == nil && (s.Validate(same) == nil) != (first == nil) {
			t.Errorf("%s and %s are judged differently", text, canonical)
		}
	})
}
