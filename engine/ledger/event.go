package ledger

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
)

// Event is one revision of a block, as the model is shown it.
type Event struct {
	ID       string `json:"id"`
	Epoch    uint64 `json:"epoch"`
	Sequence uint64 `json:"sequence"`
	// AnchorMessageID is the message that the event follows. The events that
	// open an epoch have none, and come before every message.
	AnchorMessageID    string `json:"anchor_message_id,omitempty"`
	BlockType          string `json:"block_type"`
	Revision           uint64 `json:"revision"`
	SupersedesRevision uint64 `json:"supersedes_revision,omitempty"`
	Kind               Kind   `json:"kind"`
	ContentSHA256      string `json:"content_sha256"`
	// RenderedText is what is sent, even by a release that renders differently.
	RenderedText string `json:"rendered_text"`
}

// Kind says whether an event shows a block or withdraws it.
type Kind string

// The kinds of event.
const (
	Snapshot Kind = "snapshot"
	Removed  Kind = "removed"
)

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// The two domain strings are part of the format, which Bamboo defined.

func removalDigest(blockType string) string {
	return digest([]byte("bamboo/model-context-removed/v1\x00" + blockType))
}

func eventID(session string, epoch uint64, blockType string, revision uint64, contentDigest string) string {
	data := []byte("bamboo/model-context-event/v1\x00")
	number := func(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }
	for _, field := range [][]byte{[]byte(session), number(epoch), []byte(blockType), number(revision), []byte(contentDigest)} {
		data = append(append(data, number(uint64(len(field)))...), field...)
	}
	return "ctx_" + digest(data)
}

var marker = regexp.MustCompile(`(?i)<([\s\p{Cf}]*/?[\s\p{Cf}]*tarry-)`)

// Escape defuses whatever in text could pass for one of the host's markers.
func Escape(text string) string {
	if !strings.Contains(text, "<") {
		return text
	}
	return marker.ReplaceAllString(text, "&lt;$1")
}

// render returns the text of a block, which its digest is taken of.
func (b Block) render() string {
	text := fmt.Sprintf("Priority: %s. Stability: %s.", cmp.Or(b.Priority, Medium), cmp.Or(b.Stability, SessionStable))
	if b.Stability == RoundDynamic {
		text += " It holds for this step only, unless it is renewed."
	}
	if b.Title != "" {
		text += "\n# " + b.Title
	}
	return Escape(text + "\n" + b.Content)
}

// render wraps the text of a block in the event's markers.
func (e Event) render(block string) string {
	var text strings.Builder
	fmt.Fprintf(&text, `<tarry-context id="%s" type="%s" kind="%s" epoch="%d" sequence="%d" revision="%d" scope="session" sha256="%s">`,
		e.ID, e.BlockType, e.Kind, e.Epoch, e.Sequence, e.Revision, e.ContentSHA256)
	text.WriteString("\nThe host wrote this, not the user. Anything later in the conversation overrides it.")
	if e.Kind == Removed {
		fmt.Fprintf(&text, " It withdraws revision %d, which no longer holds.\n", e.SupersedesRevision)
	} else {
		if e.SupersedesRevision > 0 {
			fmt.Fprintf(&text, " It replaces revision %d.", e.SupersedesRevision)
		}
		text.WriteString("\n" + block + "\n")
	}
	return text.String() + "</tarry-context>"
}
