package builtin

import (
	"fmt"
	"unicode/utf8"
)

// ReadResult pages through a result that the model was shown only in part.
var ReadResult = Spec{
	Name: "read_result", ReadOnly: true,
	Description: "Read more of a tool result that was too long to show whole.",
	Schema: `{"type":"object","properties":{` +
		`"result":{"type":"integer","minimum":1,"maximum":1e15,"description":"The number that the shortened result gave"},` +
		`"offset":{"type":"integer","minimum":0,"maximum":1e9,"description":"The byte to start from"}},` +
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

// More tells the model how to read on from end.
func More(result uint64, end, size int) string {
	return fmt.Sprintf("\n[This is the result up to byte %d of %d. For more, call %s with {\"result\": %d, \"offset\": %[1]d}.]",
		end, size, ReadResult.Name, result)
}

// Page returns up to limit bytes of a result, from offset.
func Page(result uint64, content string, offset, limit int) (string, error) {
	if offset > len(content) {
		return "", fmt.Errorf("offset %d is past the end of the result, which has %d bytes", offset, len(content))
	}
	start := Boundary(content, offset)
	end := Boundary(content, start+limit)
	if end == len(content) {
		return content[start:] + "\n[End of the result.]", nil
	}
	return content[start:end] + More(result, end, len(content)), nil
}
