package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
)

// checkConversations requires each request to be one that a provider would take,
// and to be the start of a transcript that users can read.
func checkConversations(w *world, h *history) {
	same := func(sent model.Message, kept engine.Message) bool {
		return string(sent.Role) == kept.Role && (sent.Text() == kept.Content || sent.Role == model.Tool && strings.Contains(sent.Text(), "read_result")) && sent.IsError == kept.IsError && len(sent.Calls) == len(kept.ToolCalls)
	}
	for _, request := range w.agent.requests {
		if err := wellFormed(request); err != nil {
			w.failf("the conversation", "%v: %.2000s", err, fmt.Sprintf("%+v", request))
		}
		if !slices.ContainsFunc(h.lives, func(l *life) bool {
			return len(request) <= len(l.messages) && slices.EqualFunc(request, l.messages[:len(request)], same)
		}) {
			w.failf("the conversation", "the model was shown what no transcript has: %.2000s", fmt.Sprintf("%+v", request))
		}
	}
}

func wellFormed(messages []model.Message) error {
	if len(messages) == 0 || messages[0].Role != model.User || messages[len(messages)-1].Role == model.Assistant {
		return errors.New("it must start with the user, and not end with the model")
	}
	var awaited []model.Call
	used := map[string]bool{}
	for i, m := range messages {
		switch {
		case m.Role == model.Tool && len(awaited) > 0 && awaited[0].ID == m.CallID:
			awaited = awaited[1:]
		case m.Role == model.Tool || len(awaited) > 0:
			return fmt.Errorf("message %d is not the result of the next open call", i)
		case m.Text() == "" && len(m.Calls) == 0:
			return fmt.Errorf("message %d is empty", i)
		default:
			awaited = m.Calls
		}
		for _, c := range m.Calls {
			if used[c.ID] {
				return fmt.Errorf("the call id %s is used twice", c.ID)
			}
			used[c.ID] = true
		}
	}
	if len(awaited) > 0 {
		return fmt.Errorf("call %s has no result", awaited[0].ID)
	}
	return nil
}
