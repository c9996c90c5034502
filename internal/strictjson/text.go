package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Limits on a document. A few bytes of JSON can decode to hundreds, and other
// languages' parsers give up long before Go's 10,000 levels.
const (
	maxDepth  = 128
	maxValues = 500_000
)

func checkEncoding(data []byte) error {
	switch {
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return errors.New("the JSON is compressed with gzip; send it uncompressed")
	case bytes.HasPrefix(data, []byte("\xff\xfe")), bytes.HasPrefix(data, []byte("\xfe\xff")), bytes.Contains(data[:min(len(data), 2)], []byte{0}):
		return errors.New("the JSON is not encoded in UTF-8, but in UTF-16 or UTF-32")
	case !utf8.Valid(data):
		return errors.New("the JSON is not encoded in UTF-8")
	}
	return nil
}

// checkSize allocates nothing, so it goes before any decoder.
func checkSize(data []byte) error {
	depth, values, quoted := 0, 0, false
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case b == '"':
			quoted = !quoted
		case quoted && b == '\\':
			i++
		case quoted:
		case b == '{' || b == '[':
			depth, values = depth+1, values+1
		case b == '}' || b == ']':
			depth--
		case b == ',':
			values++
		}
		if depth > maxDepth {
			return fmt.Errorf("the JSON is nested more than %d levels deep", maxDepth)
		}
		if values > maxValues {
			return fmt.Errorf("the JSON is over the limit of %d values", maxValues)
		}
	}
	return nil
}

var formBody = regexp.MustCompile(`^[\w.%-]+=`)

// explainSyntax names what shells, editors and pasting leave in JSON.
func explainSyntax(data []byte, e *json.SyntaxError) error {
	before, rest := data[:max(e.Offset-1, 0)], data[max(e.Offset-1, 0):]
	var cause string
	switch r, _ := utf8.DecodeRune(rest); {
	case formBody.Match(data):
		cause = "this is a form; send the fields as JSON"
	case r == '\'':
		cause = `a single quote; strings and keys take "`
	case r == '“' || r == '”' || r == '‘' || r == '’':
		cause = `a curly quote; strings and keys take "`
	case r == '\u00a0':
		cause = "a no-break space, where JSON needs a plain one"
	case r == '`':
		cause = "a Markdown code fence"
	case r == '/' || r == '#':
		cause = "a comment"
	case r == '\n' || r == '\r' || r == '\t':
		cause = `a string is not closed, or has a line break or tab that is not written as \n or \t`
	case (r == '}' || r == ']') && bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")):
		cause = "a comma after the last item"
	}
	// At the end of the input, the last byte is not the fault.
	if cause == "" || !strings.HasPrefix(e.Error(), "invalid character") {
		cause = e.Error()
	}
	return fmt.Errorf("not valid JSON: %s, at byte %d", cause, e.Offset)
}
