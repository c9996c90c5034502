// Package redact removes credentials from what a server sent back.
package redact

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// minEncoded is the length from which base64 of a secret is looked for. A
	// shorter run would turn up by chance.
	minEncoded = 8
	// maxEscape is how many bytes one byte of a secret may take in an echo.
	maxEscape = 16
)

// Redactor is safe for many goroutines. The zero Redactor removes nothing.
type Redactor struct{ echoes []echo }

// echo is one spelling of a secret.
type echo struct {
	// anchor is its longest run of letters and digits, in lower case. The pattern
	// is tried only near one, as it would take seconds over a long answer.
	anchor  string
	reach   int
	pattern func() *regexp.Regexp
}

// New finds each secret in any letter case, with its punctuation escaped for
// JSON, a URL or HTML, in hex, and anywhere inside base64.
func New(secrets ...string) (r Redactor) {
	for _, secret := range secrets {
		for _, text := range spellings(secret) {
			e := echo{reach: maxEscape * len(text)}
			e.pattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?i)" + escaped(text)) })
			for run := range strings.FieldsFuncSeq(text, punctuation) {
				if len(run) > len(e.anchor) {
					e.anchor = lower(run)
				}
			}
			r.echoes = append(r.echoes, e)
		}
	}
	return r
}

func spellings(secret string) []string {
	if secret == "" {
		return nil
	}
	found := []string{secret, hex.EncodeToString([]byte(secret))}
	for shift := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			// The characters at either end depend on the secret's neighbours.
			text := encoding.EncodeToString(append(make([]byte, shift), secret...))
			if from, to := (shift*8+5)/6, (shift+len(secret))*8/6; to-from >= minEncoded {
				found = append(found, text[from:to])
			}
		}
	}
	return slices.Compact(found)
}

func punctuation(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

// shortEscapes are the control characters that JSON writes with a letter.
var shortEscapes = map[rune]string{'\b': "b", '\f': "f", '\n': "n", '\r': "r", '\t': "t"}

// escaped returns a pattern for text, however its punctuation is escaped.
func escaped(text string) string {
	var pattern strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if text = text[size:]; !punctuation(r) {
			pattern.WriteRune(r)
			continue
		}
		literal := regexp.QuoteMeta(string(r))
		if letter, ok := shortEscapes[r]; ok {
			literal += `|\\+` + letter
		}
		var units strings.Builder
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&units, `\\+u%04x`, unit)
		}
		fmt.Fprintf(&pattern, `(?:\\*%s|%s|(?:%%(?:25)*[0-9a-f]{2}){%d}|&#?\w+;|\+)`, literal, &units, size)
	}
	return pattern.String()
}

// lower moves no byte, unlike strings.ToLower.
func lower(text string) string {
	out := []byte(text)
	for i, b := range out {
		if 'A' <= b && b <= 'Z' {
			out[i] += 'a' - 'A'
		}
	}
	return string(out)
}

// Redact replaces every echo in text with "[redacted]".
func (r Redactor) Redact(text string) string {
	if len(r.echoes) == 0 {
		return text
	}
	var spans [][2]int
	lowered := lower(text)
	for _, e := range r.echoes {
		spans = append(spans, e.find(lowered)...)
	}
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return a[0] - b[0] })
	var out strings.Builder
	done := 0
	for _, span := range spans {
		if span[0] >= done {
			out.WriteString(text[done:span[0]] + "[redacted]")
		}
		done = max(done, span[1])
	}
	return out.String() + text[done:]
}

// find may return a span twice.
func (e echo) find(text string) (spans [][2]int) {
	for at := 0; at < len(text); at += e.reach {
		next := strings.Index(text[at:], e.anchor)
		if next < 0 {
			break
		}
		at += next
		// This holds the whole echo of any anchor up to where the search goes on.
		from, to := max(at-e.reach, 0), min(at+2*e.reach, len(text))
		for _, m := range e.pattern().FindAllStringIndex(text[from:to], -1) {
			spans = append(spans, [2]int{from + m[0], from + m[1]})
		}
	}
	return spans
}

// Reach is the length of the longest echo. Where a text was cut short, that much
// of its end may be the start of one.
func (r Redactor) Reach() (n int) {
	for _, e := range r.echoes {
		n = max(n, e.reach)
	}
	return n
}
