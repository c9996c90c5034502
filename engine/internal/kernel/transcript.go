package kernel

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/js/pack"
)

// NewInputs returns the user messages that no step has taken in yet.
func NewInputs(s *journal.State) (inputs []ledger.Item) {
	for _, item := range slices.Backward(s.Window.Items) {
		if seq, err := strconv.ParseUint(item.ID, 10, 64); item.Message.Role != model.User || err != nil || seq <= s.Window.InputsSeen {
			break
		}
		if !isNotice(item.Message) {
			inputs = append(inputs, item)
		}
	}
	slices.Reverse(inputs)
	return inputs
}

// hasPreStepHooks reports whether every input must pass a pre-step hook.
func (k *kernel) hasPreStepHooks() bool { return len(k.Agent.Hooks[pack.PreStep]) > 0 }

// dropUnseenInputs takes out the inputs of a turn that stopped before its pre-step hooks
// saw them, so that they do not pass for the next turn's.
func (k *kernel) dropUnseenInputs() {
	if inputs := NewInputs(k.State); k.hasPreStepHooks() && len(inputs) > 0 {
		e := &journal.InputsRevised{}
		for _, item := range inputs {
			e.Drop = append(e.Drop, item.ID)
		}
		k.Emit(e)
	}
}

// CheckTranscript refuses messages that a provider would.
func CheckTranscript(items []ledger.Item) error {
	var awaited []model.Call
	used := map[string]bool{}
	for i, item := range items {
		m := item.Message
		switch {
		case m.Role == model.Tool && (len(awaited) == 0 || awaited[0].ID != m.CallID):
			return fmt.Errorf("message %d is not the result of the next call", i)
		case m.Role == model.Tool:
			awaited = awaited[1:]
			continue
		case len(awaited) > 0:
			return fmt.Errorf("the call %q has no result", awaited[0].ID)
		case m.Role != model.Assistant && (m.Role != model.User || len(m.Calls) > 0):
			return fmt.Errorf("message %d is not a user's, an assistant's or a tool's", i)
		case len(m.Calls) == 0 && strings.TrimSpace(m.Text()) == "" && !hasMedia(item):
			return fmt.Errorf("message %d is empty", i)
		}
		for _, c := range m.Calls {
			if used[c.ID] || !portable.MatchString(c.ID) || !portable.MatchString(c.Name) || !strings.HasPrefix(c.Input, "{") || !json.Valid([]byte(c.Input)) {
				return fmt.Errorf("message %d has a call with a bad or repeated id, a bad name, or an input that is not an object", i)
			}
			used[c.ID] = true
		}
		awaited = m.Calls
	}
	if len(awaited) > 0 || len(items) == 0 || items[len(items)-1].Message.Role == model.Assistant {
		return errors.New("the messages must end with a user's, or with the last call's result")
	}
	return nil
}
