package connection

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// minEncoded is the length from which base64 of a credential is looked for. A
// shorter run would turn up by chance.
const minEncoded = 8

// redactor removes a credential from what a server sent. The zero redactor
// removes nothing.
type redactor struct{ echo *regexp.Regexp }

// newRedactor finds secret in any letter case, with its punctuation escaped for
// JSON, a URL or HTML, in hex, and anywhere inside base64.
func newRedactor(secret string) redactor {
	spellings := []string{escaped(secret), hex.EncodeToString([]byte(secret))}
	for shift := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			// The characters at either end depend on the secret's neighbours.
			text := encoding.EncodeToString(append(make([]byte, shift), secret...))
			if from, to := (shift*8+5)/6, (shift+len(secret))*8/6; to-from >= minEncoded {
				spellings = append(spellings, escaped(text[from:to]))
			}
		}
	}
	return redactor{regexp.MustCompile("(?i)" + strings.Join(spellings, "|"))}
}

// escaped returns a pattern for text, however its punctuation is escaped.
func escaped(text string) string {
	var pattern strings.Builder
	for _, r := range text {
		if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			pattern.WriteRune(r)
			continue
		}
		fmt.Fprintf(&pattern, `(?:\\*%s|\\+u%04x|(?:%%(?:25)*[0-9a-f]{2}){%d}|&#?\w+;|\+)`, regexp.QuoteMeta(string(r)), r, len(string(r)))
	}
	return pattern.String()
}

func (r redactor) redact(text string) string {
	if r.echo == nil {
		return text
	}
	return r.echo.ReplaceAllLiteralString(text, "[redacted]")
}
