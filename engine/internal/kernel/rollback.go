package kernel

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
)

// rollBackAndFail fails the turn because the provider would not take its request, and
// takes out of the window whatever may have been the cause, so that the next
// turn is not refused for it too.
//
// The cause is most likely in what came after the last reply. Failing that it
// is a file that this model cannot read, or signed reasoning, which the reset drops.
func (k *kernel) rollBackAndFail(code, message string) {
	e := &journal.RolledBack{Turn: k.Turn.ID, Replace: map[string][]model.Part{}}
	e.Content, e.Context = code == "model_rejected", k.Turn.Steps == 0 || code == "context_too_large"
	items := k.Window.Items
	answered := len(items)
	for answered > 0 && items[answered-1].Message.Role != model.Assistant {
		answered--
	}
	for _, item := range items[answered:] {
		if item.Message.Role != model.Tool {
			e.Drop = append(e.Drop, item.ID)
			continue
		}
		// The call has happened, and the model must still know that.
		seq, _ := strconv.ParseUint(item.ID, 10, 64)
		e.Paged, e.Replace[item.ID] = true, model.TextParts(fmt.Sprintf(
			`[The call has its result, which was set aside after the provider refused a request. To read it, call %s with {"result": %d}.]`,
			builtin.ReadResult.Name, seq))
	}
	if !slices.ContainsFunc(items[answered:], hasMedia) {
		for _, item := range items[:answered] {
			if hasMedia(item) {
				e.Replace[item.ID] = withoutMedia(item.Message.Parts)
			}
		}
	}
	k.Emit(e)
	k.fail(code, "%s", message)
}

func hasMedia(item ledger.Item) bool {
	return slices.ContainsFunc(item.Message.Parts, func(p model.Part) bool { return p.Data != nil })
}

func withoutMedia(parts []model.Part) []model.Part {
	parts = slices.Clone(parts)
	for i, p := range parts {
		if p.Data != nil {
			parts[i] = model.Part{Type: model.Text, Text: "[A file of type " + p.MediaType + " was here.]"}
		}
	}
	return parts
}
