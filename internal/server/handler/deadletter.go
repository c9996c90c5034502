package handler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/queue"
)

// The attributes of a dead letter.
const (
	codeAttribute   = "tarry-code"
	reasonAttribute = "tarry-reason"
	idAttribute     = "tarry-message-id"
	// redriveAttribute names the redrive that last sent the message back.
	redriveAttribute = "tarry-redrive"
)

// maxReason is the length in characters of a dead letter's reason.
const maxReason = 1000

// deadLetter sends d to the dead-letter queue. The body always goes whole. What a
// redrive needs, the reason, and then the sender's own attributes go as far as
// there is room.
func (h *Handlers) deadLetter(ctx context.Context, dead queue.Queue, d queue.Delivery, refusal *engine.Error) error {
	letter := queue.Message{Body: d.Body, Group: cmp.Or(d.Group, d.ID), Attributes: map[string]string{}}
	if letter.Check(false) != nil {
		letter.Body = strconv.Quote(d.Body) // no queue carried this: the event was made by hand
	}
	reason := printable(fmt.Sprintf("%.*s", maxReason, refusal.Message))
	attach(letter, idAttribute, originalID(d))
	attach(letter, redriveAttribute, d.Attributes[redriveAttribute])
	attach(letter, codeAttribute, refusal.Code)
	attach(letter, reasonAttribute, reason)
	for _, name := range slices.Sorted(maps.Keys(d.Attributes)) {
		attach(letter, name, d.Attributes[name])
	}
	if err := dead.Send(ctx, letter); err != nil {
		return fmt.Errorf("dead-letter a message refused for %q: %w", reason, err)
	}
	h.log().WarnContext(ctx, "message refused and dead-lettered", "message_id", d.ID, "code", refusal.Code, "reason", reason)
	return nil
}

// attach gives m an attribute, unless it has one of that name or cannot carry it.
func attach(m queue.Message, name, value string) {
	if _, taken := m.Attributes[name]; taken {
		return
	}
	m.Attributes[name] = value
	if m.Check(false) != nil {
		delete(m.Attributes, name)
	}
}

// originalID is the id that SQS first gave a message. A dead letter that is
// sent back has a new one, but keeps the first as an attribute.
func originalID(d queue.Delivery) string {
	return cmp.Or(d.Attributes[idAttribute], d.ID)
}

// printable replaces what XML forbids or a terminal would obey.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r):
			return unicode.ReplacementChar
		}
		return r
	}, s)
}
