package builtin

import (
	"fmt"
	"unicode/utf8"
)

const offset = `"offset":{"type":"integer","minimum":0,"maximum":1e9,"description":"The byte to start from"}`

// ReadResult pages through a result that the model was shown only in part.
var ReadResult = Spec{
	Name: "read_result", ReadOnly: true,
	Description: "Read more of a tool result that was too long to show whole.",
	Schema: `{"type":"object","properties":{` +
		`"result":{"type":"integer","minimum":1,"maximum":1e15,"description":"The number that the shortened result gave"},` +
		offset + `},` +
		`"required":["result"],"additionalProperties":false}`,
}

// ReadResultArgs are the arguments of ReadResult. JSON Schema counts 1.0 as an
// integer, and Go does not.
type ReadResultArgs struct{ Result, Offset float64 }

// Boundary returns the start of the character at byte i of text, or its end.
func Boundary(text string, i int) int {
	if i >= len(text) {
		return len(text)
	}
	for i > 0 && !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}

// Footer tells the model how to read on from byte end of size.
type Footer func(end, size int) string

// footerRoom is left in a page for its Footer.
const footerRoom = 200

// More is the Footer of the result that the event numbered seq holds.
func More(seq uint64) Footer {
	return func(end, size int) string {
		return fmt.Sprintf("\n[This is the result up to byte %d of %d. For more, call %s with {\"result\": %d, \"offset\": %[1]d}.]",
			end, size, ReadResult.Name, seq)
	}
}

// Again is the Footer of a tool that takes an offset itself.
func Again(end, size int) string {
	return fmt.Sprintf("\n[This is the text up to byte %d of %d. For more, make the same call with \"offset\": %[1]d.]", end, size)
}

// Page returns what fits in limit bytes of text, from offset.
func Page(text string, offset, limit int, footer Footer) (string, error) {
	if offset > len(text) {
		return "", fmt.Errorf("offset %d is past the end, which is at %d", offset, len(text))
	}
	start := Boundary(text, offset)
	switch end := Boundary(text, start+limit-footerRoom); {
	case end < len(text):
		return text[start:end] + footer(end, len(text)), nil
	case start > 0:
		return text[start:] + "\n[End of the result.]", nil
	}
	return text, nil
}
