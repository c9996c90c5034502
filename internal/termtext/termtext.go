// Package termtext makes text from models, tools and users safe to print: it
// can no longer move the cursor, set the clipboard or reorder what is shown.
package termtext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Block removes control characters from s, and keeps its newlines and tabs.
func Block(s string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return -1
		}
		return r
	}, s)
}

// Line is Block on one line, for text that must not pass for a line of ours.
func Line(s string) string { return strings.Join(strings.Fields(Block(s)), " ") }

// JSON returns valid JSON with every character that does not show written as
// an escape. Its value is unchanged, so a reviewer sees exactly what will run.
func JSON(data []byte) string {
	var out strings.Builder
	for _, r := range string(data) {
		switch {
		case r == '\r': // only between tokens, in valid JSON
		case r == '\n', r == '\t', unicode.IsGraphic(r):
			out.WriteRune(r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		}
	}
	return out.String()
}
