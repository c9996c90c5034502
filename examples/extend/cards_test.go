package extend

import (
	"cmp"
	"testing"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/turn"
)

func TestRedactCards(t *testing.T) {
	for text, want := range map[string]string{
		"4111111111111111":                      "[card]",
		"Use 4111 1111 1111 1111, please":       "Use [card], please",
		"5555-5555-5555-4444":                   "[card]",
		"5555 – 5555\u00a05555\r\n4444":         "[card]",
		"amex:3782 822463 10005.":               "amex:[card].",
		"4222222222222":                         "[card]",
		"4111 1111 1111 1111 12/29":             "[card] 12/29",
		"order 17 4111111111111111":             "order 17 [card]",
		"4111111111111111 5555555555554444":     "[card] [card]",
		"4111 1111 1111 1112":                   "", // a wrong check digit
		"00004111111111111111":                  "", // too long
		"call 555-0100 about 2026-01-31 and 18": "",
	} {
		if got, want := redactCards(text), cmp.Or(want, text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestTextDocumentsAreRedactedAndImagesLeftAlone(t *testing.T) {
	const card = "4111111111111111"
	c := turn.NewContext(turn.Identity{})
	c.Input = []model.Part{
		{Type: model.Text, Text: card},
		{Type: model.Document, MediaType: "text/csv", Data: []byte("a," + card)},
		{Type: model.Image, MediaType: "image/png", Data: []byte(card)},
	}
	err := redactInput(t.Context(), c)
	if in := c.Input; err != nil || in[0].Text != "[card]" || string(in[1].Data) != "a,[card]" || string(in[2].Data) != card {
		t.Errorf("got %q, %v", in, err)
	}
}
