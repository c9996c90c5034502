package termtext

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

// obeyed reports whether a terminal would act on r, and not show it.
func obeyed(r rune) bool {
	return r < ' ' && r != '\n' && r != '\t' || 0x7f <= r && r <= 0x9f || 0x202a <= r && r <= 0x202e || 0x2066 <= r && r <= 0x2069
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"\x1b]52;c;aGk=\a", "a\r\nb\u2028c\u0085", "\xc2\x1b\x9b", "\u202egnp.exe", "\U000e0041\u200b😀"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted, _ := json.Marshal(text)
		for _, shown := range []string{Block(text), Line(text), JSON(quoted), JSON([]byte(text))} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, obeyed) {
				t.Errorf("%q is shown as %q", text, shown)
			}
		}
		if strings.ContainsAny(Line(text), "\n\u2028\u2029") {
			t.Errorf("%q is not one line", Line(text))
		}
		var back string
		if err := json.Unmarshal([]byte(JSON(quoted)), &back); err != nil || back != string([]rune(text)) {
			t.Errorf("%q reads back as %q: %v", text, back, err)
		}
	})
}
