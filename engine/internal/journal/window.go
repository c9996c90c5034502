package journal

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
)

// Window is what the model is shown. The journal keeps the whole conversation;
// the window keeps as much of it as fits.
type Window struct {
	// Items are the messages. Each has the number of its event for an id.
	Items  []ledger.Item `json:"items,omitempty"`
	Ledger ledger.State  `json:"ledger"`
	// Context holds the callers' blocks, by type.
	Context []ledger.Block `json:"context,omitempty"`
	// Merges holds the outcomes of the branches last merged into this one.
	Merges []ledger.Block `json:"merges,omitempty"`
	// Summary stands for the messages that compaction took out.
	Summary string `json:"summary,omitempty"`
	Tasks   string `json:"tasks,omitempty"`
	// InputsSeen is where a step last began or a hook last revised its inputs. A later
	// input has been before neither the model nor a pre-step hook.
	InputsSeen uint64 `json:"vetted,omitempty"`
	// Paged is set once a result has been shown in part.
	Paged bool `json:"paged,omitempty"`
	// OverflowTokens is the fewest tokens that the model has refused as too long.
	OverflowTokens int `json:"too_many,omitempty"`
	// TokenCount is the provider's last count of a request and its reply.
	TokenCount TokenCount `json:"gauge,omitzero"`
}

// TokenCount relates a provider's count of tokens to the size of what it counted.
type TokenCount struct {
	Tokens int `json:"tokens"`
	Bytes  int `json:"bytes"`
}

// ItemID returns the id of the message that the event numbered seq brought.
func ItemID(seq uint64) string { return strconv.FormatUint(seq, 10) }

// addMessage adds a message to the window.
func (s *State) addMessage(seq uint64, m model.Message) {
	s.Window.Items = append(s.Window.Items, ledger.NewItem(ItemID(seq), m))
}

// addEscaped adds a message from outside, which must not pass for the host's.
func (s *State) addEscaped(seq uint64, m model.Message) {
	m.Parts = slices.Clone(m.Parts)
	for i, p := range m.Parts {
		m.Parts[i].Text = ledger.Escape(p.Text)
		if strings.HasPrefix(p.MediaType, "text/") {
			m.Parts[i].Data = []byte(ledger.Escape(string(p.Data)))
		}
	}
	s.addMessage(seq, m)
}

// setLedger moves the ledger on. Signed reasoning is bound to the prefix that
// it was made under, so a new epoch drops it all.
func (w *Window) setLedger(next ledger.State) {
	if next.PrefixEpoch != w.Ledger.PrefixEpoch {
		w.Items = slices.Clone(w.Items)
		for i := range w.Items {
			w.Items[i].Message.Native = nil
		}
	}
	w.Ledger = next
}

// ContextChange sets or removes the callers' block of a type.
type ContextChange struct {
	ledger.Block
	Remove bool `json:"remove,omitempty"`
}

// WithContext returns the callers' blocks after some changes.
func (w *Window) WithContext(changes []ContextChange) []ledger.Block {
	blocks := slices.Clone(w.Context)
	for _, c := range changes {
		blocks = slices.DeleteFunc(blocks, func(b ledger.Block) bool { return b.Type == c.Type })
		if !c.Remove {
			blocks = append(blocks, c.Block)
		}
	}
	return blocks
}

// NoticeAdded adds a message of the host's to the conversation, which the model must
// then answer.
type NoticeAdded struct {
	Turn string `json:"turn"`
	Text string `json:"text"`
	// Saw lists the children's turns whose endings the text gives.
	Saw []string `json:"saw,omitempty"`
	// Repair marks a request to correct an answer that failed its schema.
	Repair bool `json:"repair,omitempty"`
}

func (e *NoticeAdded) apply(s *State) error {
	s.Turn.Final = false
	s.markSeen(e.Saw)
	if e.Repair {
		s.Turn.Repairs++
	}
	s.addMessage(s.Seq, model.Message{Role: model.User, Parts: model.TextParts(e.Text)})
	return nil
}

// TasksSet replaces the model's task list.
type TasksSet struct {
	Turn  string `json:"turn"`
	Tasks string `json:"tasks"`
}

func (e *TasksSet) apply(s *State) error {
	s.Window.Tasks = e.Tasks
	return nil
}

// ToolsHidden sets which tools are hidden from the turn's next steps.
type ToolsHidden struct {
	Hidden []string `json:"hidden,omitempty"`
}

func (e *ToolsHidden) apply(s *State) error {
	s.Turn.Hidden = e.Hidden
	return nil
}
