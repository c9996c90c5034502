package schema

import (
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"

	ecmascript "github.com/dlclark/regexp2/v2/syntax"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxPatterns bounds a schema's regular expressions together. Those in Go's syntax count
// with repeats written out, as they are when compiled: a{1000} counts 1,000.
const maxPatterns = 100_000

var errPatterns = fmt.Errorf("with their repeats written out, the patterns are over the limit of %d characters", maxPatterns)

// patterns compiles the regular expressions of one schema.
type patterns struct {
	// compiled is nil once the schema is. What comes then is a value with the
	// format "regex", and counts alone.
	compiled    map[string]*pattern
	size, limit int
	meter       *meter
}

// CheckPattern refuses a regular expression that is not in Go's syntax, or is too large to compile.
func CheckPattern(text string) error {
	tree, err := syntax.Parse(text, syntax.Perl)
	if err == nil && expandedSize(tree) > maxPatterns {
		return errPatterns
	}
	return err
}

// parse reads a pattern in Go's syntax if it can, since that matches in linear time.
func (p *patterns) parse(text string) (re *pattern, err error) {
	if p.size > p.limit {
		return nil, errPatterns
	}
	re = &pattern{text: text, size: len(text), meter: p.meter}
	if tree, notGo := syntax.Parse(text, syntax.Perl); notGo == nil {
		re.size = expandedSize(tree)
	} else if re.tree, err = parseECMAScript(text); err != nil {
		return nil, err
	}
	if p.size += re.size; p.size > p.limit {
		return nil, errPatterns
	}
	return re, nil
}

func (p *patterns) compile(text string) (jsonschema.Regexp, error) {
	if p.compiled == nil {
		_, err := (&patterns{limit: maxPatterns}).parse(text)
		return nil, err
	}
	if re, ok := p.compiled[text]; ok {
		return re, nil
	}
	re, err := p.parse(text)
	if err == nil && re.tree == nil {
		re.linear, err = regexp.Compile(text)
	}
	if err != nil {
		return nil, err
	}
	p.compiled[text] = re
	return re, nil
}

// pattern is a compiled regular expression, which has either linear or tree. It charges
// its schema's meter, so it may be matched only while that runs.
type pattern struct {
	text   string
	size   int
	linear *regexp.Regexp
	tree   *ecmascript.RegexNode
	meter  *meter
}

func (p *pattern) String() string { return p.text }

func (p *pattern) MatchString(text string) bool {
	if p.tree != nil {
		p.meter.tick(len(text))
		return (&backtracker{text: []rune(text), meter: p.meter}).search(p.tree)
	}
	return p.linear.MatchReader(meteredText{strings.NewReader(text), p})
}

// meteredText charges for each character that a linear match reads, as it may try every
// part of the pattern on it.
type meteredText struct {
	io.RuneReader
	pattern *pattern
}

func (m meteredText) ReadRune() (rune, int, error) {
	m.pattern.meter.tick(m.pattern.size)
	return m.RuneReader.ReadRune()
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
