package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A fact is one line, "subject | verb | value", and is a promise or a demand.
//
// A promise is what users may count on, such as a field's type or its default.
// One may be added, and none may go.
//
// A demand is what they must do, and has one of these verbs. It may go or be
// eased, and may be added only to a subject that the release did not have.
const (
	requires = "requires"
	matches  = "matches"
	oneOf    = "one of"
	atLeast  = "at least"
	atMost   = "at most"
)

// refused is neither. It says why a sample was not accepted, which explains the
// promises that are lost with it.
const refused = "refused"

// like names another subject, whose promises hold for this one too wherever it has
// none of that verb. It spares a sample's variants from repeating it.
const like = "like"

// satisfies reports, for each demand, whether all that met the released value
// meets the current one.
var satisfies = map[string]func(released, current string) bool{
	requires: equal,
	matches:  equal,
	atLeast:  func(released, current string) bool { return number(released) >= number(current) },
	atMost:   func(released, current string) bool { return number(released) <= number(current) },
	oneOf: func(released, current string) bool {
		allowed := strings.Split(current, ", ")
		return !slices.ContainsFunc(strings.Split(released, ", "), func(v string) bool { return !slices.Contains(allowed, v) })
	},
}

func equal(a, b string) bool { return a == b }

func number(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(err)
	}
	return n
}

const separator = " | "

type fact struct{ subject, verb, value string }

func (f fact) String() string { return f.subject + separator + f.verb + separator + f.value }

type facts map[fact]bool

// add states a fact, unless value is nil.
func (s facts) add(subject, verb string, value any) {
	if value != nil {
		s[fact{subject, verb, show(value)}] = true
	}
}

func (s facts) String() string {
	var lines []string
	for f := range s {
		lines = append(lines, f.String()+"\n")
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// show writes a value on one line. A list stands for a set.
func show(value any) string {
	switch value := value.(type) {
	case string:
		if value != "" && !strings.Contains(value, "\n") {
			return value
		}
	case []any:
		var items []string
		for _, item := range value {
			items = append(items, show(item))
		}
		slices.Sort(items)
		return strings.Join(items, ", ")
	}
	return toJSON(value)
}

func toJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func fromJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.500s", err, text)
	}
	return value
}

// bySubject reads facts.
func bySubject(t *testing.T, text string) map[string][]fact {
	t.Helper()
	all := map[string][]fact{}
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		parts := strings.SplitN(line, separator, 3)
		if len(parts) != 3 {
			t.Fatalf("%q is not a fact", line)
		}
		all[parts[0]] = append(all[parts[0]], fact{parts[0], parts[1], parts[2]})
	}
	return all
}

func factBreaks(t *testing.T, released, current string) (found []string) {
	t.Helper()
	before, after := bySubject(t, released), bySubject(t, current)
	for _, subject := range slices.Sorted(maps.Keys(before)) {
		for _, f := range before[subject] {
			if satisfies[f.verb] == nil && f.verb != refused && !slices.Contains(after[subject], f) {
				found = append(found, fmt.Sprintf("lost: %s%s", f, instead(f, before[subject], after[subject])))
			}
		}
		for _, f := range after[subject] {
			if old, ok := inherited(before, subject, f.verb); ok && old.value != f.value {
				found = append(found, fmt.Sprintf("lost: %s (found: %s)", fact{subject, f.verb, old.value}, f.value))
			}
			met := satisfies[f.verb]
			if met != nil && !slices.ContainsFunc(before[subject], func(old fact) bool { return old.verb == f.verb && met(old.value, f.value) }) {
				found = append(found, fmt.Sprintf("new demand: %s", f))
			}
		}
	}
	return found
}

// inherited returns the fact that subject has only by being like another.
func inherited(all map[string][]fact, subject, verb string) (fact, bool) {
	for next := subject; next != ""; {
		own := all[next]
		next = ""
		for _, f := range own {
			switch f.verb {
			case verb:
				return f, f.subject != subject
			case like:
				next = f.value
			}
		}
	}
	return fact{}, false
}

// instead names a fact that may have taken the place of one that is lost.
func instead(lost fact, before, after []fact) string {
	for _, f := range after {
		if (f.verb == lost.verb || f.verb == refused) && !slices.Contains(before, f) {
			return fmt.Sprintf(" (found: %s %s)", f.verb, f.value)
		}
	}
	return ""
}
