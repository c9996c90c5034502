package schema

import (
	"fmt"
	"regexp"
	"regexp/syntax"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxPatterns bounds a schema's regular expressions together, with repeats
// written out as they are when compiled: a{1000} counts 1,000.
const maxPatterns = 100_000

var errPatterns = fmt.Errorf("with their repeats written out, the patterns are over the limit of %d characters", maxPatterns)

// patterns compiles the regular expressions of one schema.
type patterns struct {
	// compiled is nil once the schema is. What comes then is a value with the
	// format "regex", and counts alone.
	compiled    map[string]*regexp.Regexp
	size, limit int
}

// CheckPattern refuses a regular expression that is malformed, or too large to compile.
func CheckPattern(text string) error { return (&patterns{limit: maxPatterns}).addSize(text) }

func (p *patterns) addSize(text string) error {
	if p.size <= p.limit {
		tree, err := syntax.Parse(text, syntax.Perl)
		if err != nil {
			return err
		}
		p.size += expandedSize(tree)
	}
	if p.size > p.limit {
		return errPatterns
	}
	return nil
}

func (p *patterns) compile(text string) (jsonschema.Regexp, error) {
	if p.compiled == nil {
		return nil, CheckPattern(text)
	}
	if re, ok := p.compiled[text]; ok {
		return re, nil
	}
	if err := p.addSize(text); err != nil {
		return nil, err
	}
	re, err := regexp.Compile(text)
	if err == nil {
		p.compiled[text] = re
	}
	return re, err
}

func expandedSize(re *syntax.Regexp) int {
	if re.Op == syntax.OpLiteral {
		return len(re.Rune)
	}
	size := 0
	for _, sub := range re.Sub {
		size += expandedSize(sub)
	}
	return max(size, 1) * max(re.Min, re.Max, 1)
}
