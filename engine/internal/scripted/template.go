package scripted

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	// placeholder matches {{name}}, {{name.field}} and {{name | number}}.
	placeholder = regexp.MustCompile(`\{\{ *(\w+)(?:\.([\w.-]+))? *(?:\| *(\w+) *)?\}\}`)
	jsonString  = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)
	jsonStart   = regexp.MustCompile(`(?m)\A\s*[{[]|^[{[]`)
)

// maxJSONStarts bounds the search for JSON in a result.
const maxJSONStarts = 16

// maxFilled bounds what the placeholders of one text stand for, in bytes.
const maxFilled = 16 << 20

// captures names a match's groups, by number and by name.
func captures(pattern *regexp.Regexp, groups []string) map[string]string {
	named := map[string]string{}
	for i, name := range pattern.SubexpNames() {
		named[strconv.Itoa(i)] = groups[i]
		if name != "" && named[name] == "" {
			named[name] = groups[i]
		}
	}
	return named
}

// CheckText reports a placeholder in text that can never be filled in a scene
// with this pattern.
func CheckText(text string, pattern *regexp.Regexp) error {
	t := turn{captures: captures(pattern, make([]string, pattern.NumSubexp()+1))}
	for _, m := range placeholder.FindAllStringSubmatch(text, -1) {
		if _, ok := t.variable(m[1]); !ok {
			return fmt.Errorf("%s is not input, result, results, step or a group of the scene's when", m[0])
		}
		if m[3] != "" && m[3] != "number" {
			return fmt.Errorf("%s: only number may follow |", m[0])
		}
	}
	return nil
}

func (t *turn) variable(name string) (string, bool) {
	if text, ok := t.captures[name]; ok {
		return text, true
	}
	switch name {
	case "input":
		return t.input, true
	case "step":
		return strconv.Itoa(t.played + 1), true
	case "result":
		return t.result.Text(), true
	case "results":
		texts := make([]string, len(t.results))
		for i, m := range t.results {
			texts[i] = m.Text()
		}
		return strings.Join(texts, "\n"), true
	}
	return "", false
}

// value returns the JSON that a placeholder stands for.
func (t *turn) value(match string) (gjson.Result, error) {
	m := placeholder.FindStringSubmatch(match)
	name, path, filter := m[1], m[2], m[3]
	text, ok := t.variable(name)
	value := gjson.Result{Type: gjson.String, Str: text, Raw: quote(text)}
	if path != "" {
		value = findField(text, path)
	}
	if !ok || !value.Exists() {
		return value, fmt.Errorf("%s has no value in %.200q", match, text)
	}
	if filter == "" {
		return value, nil
	}
	digits := asText(value)
	if number := gjson.Parse(digits); gjson.Valid(digits) && number.Type == gjson.Number {
		return number, nil
	}
	return value, fmt.Errorf("%s: %.200q is not a number", match, digits)
}

// findField looks path up in the JSON of text, which may stand beside a note from
// the engine: it is the last object or list that starts a line and has path.
func findField(text, path string) gjson.Result {
	var found gjson.Result
	for _, at := range jsonStart.FindAllStringIndex(text, maxJSONStarts) {
		var document json.RawMessage
		if json.NewDecoder(strings.NewReader(text[at[0]:])).Decode(&document) != nil {
			continue
		}
		if value := gjson.GetBytes(document, path); value.Exists() {
			found = value
		}
		if strings.TrimSpace(text[at[0]:]) == string(document) {
			break
		}
	}
	return found
}

// fill replaces the placeholders in text. What they stand for is not searched
// again.
func (t *turn) fill(text string) (string, error) {
	return replace(placeholder, text, func(match string) (string, error) {
		value, err := t.value(match)
		return asText(value), err
	})
}

// arguments fills the strings in a call's input. One that is a placeholder and
// nothing else takes the type of its value.
func (t *turn) arguments(input json.RawMessage) (string, error) {
	if len(input) == 0 {
		return "{}", nil
	}
	if input[0] == '"' {
		return t.fill(gjson.ParseBytes(input).Str)
	}
	return replace(jsonString, string(input), func(literal string) (string, error) {
		if isKey := strings.HasSuffix(literal, ":"); isKey {
			return literal, nil
		}
		text := gjson.Parse(literal).Str
		if text != "" && placeholder.FindString(text) == text {
			value, err := t.value(text)
			return value.Raw, err
		}
		text, err := t.fill(text)
		return quote(text), err
	})
}

// replace is ReplaceAllStringFunc for a function that can fail.
func replace(pattern *regexp.Regexp, text string, with func(string) (string, error)) (string, error) {
	var err error
	filled := 0
	text = pattern.ReplaceAllStringFunc(text, func(match string) string {
		if err == nil {
			match, err = with(match)
		}
		if filled += len(match); err == nil && filled > maxFilled {
			err = fmt.Errorf("the placeholders come to more than %d MiB", maxFilled>>20)
		}
		return match
	})
	return text, err
}

func asText(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}
