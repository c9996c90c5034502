package extend

import (
	"context"
	"regexp"
	"strings"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/turn"
)

// redactInput covers text and text documents. It cannot read an image or a PDF.
func redactInput(_ context.Context, t *turn.Context) error {
	for i, part := range t.Input {
		if part.Type == model.Text {
			t.Input[i].Text = redactCards(part.Text)
		} else if strings.HasPrefix(part.MediaType, "text/") {
			t.Input[i].Data = []byte(redactCards(string(part.Data)))
		}
	}
	return nil
}

const minDigits, maxDigits = 13, 19

var (
	digitGroup = regexp.MustCompile(`\d+`)
	// digitRun is groups of digits with only spaces or dashes between them.
	digitRun = regexp.MustCompile(`\d+(?:[\s\p{Zs}\p{Pd}]+\d+)*`)
)

// redactCards replaces each card number with [card]. It tries every stretch of
// a run's groups, since a number often stands next to its expiry date or code.
func redactCards(text string) string {
	return digitRun.ReplaceAllStringFunc(text, func(run string) string {
		var out strings.Builder
		groups, done := digitGroup.FindAllStringIndex(run, -1), 0
		for i, first := range groups {
			var digits []byte
			for _, last := range groups[i:] {
				if digits = append(digits, run[last[0]:last[1]]...); len(digits) > maxDigits {
					break
				}
				if len(digits) < minDigits || !luhn(digits) {
					continue
				}
				if first[0] >= done { // or else it overlaps the last, and extends it
					out.WriteString(run[done:first[0]] + "[card]")
				}
				done = max(done, last[1])
			}
		}
		return out.String() + run[done:]
	})
}

// luhn reports whether the last digit is the check digit of the others.
func luhn(digits []byte) bool {
	sum := 0
	for i := range digits {
		n := int(digits[len(digits)-1-i]-'0') << (i % 2)
		sum += n/10 + n%10
	}
	return sum%10 == 0
}
