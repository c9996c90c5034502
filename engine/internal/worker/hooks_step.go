package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/js/pack"
)

// stepHooks runs the hooks around one step, and fills in its Preparation.
type stepHooks struct {
	frame
	need *kernel.Prepare
	out  *kernel.Preparation
}

func (h stepHooks) step(n int) payload { return payload{"turnId": h.turn, "number": n} }

func (h stepHooks) run(ctx context.Context) {
	t, inputs := h.state.Turn, kernel.NewInputs(h.state)
	if first := t.Revised != h.need.Step && !t.Request.HasBegun(); first || t.Final {
		if items := h.state.Window.Items; t.Final || t.Steps > 0 && items[len(items)-1].Message.Role == model.Tool {
			h.continuation(ctx)
		}
		if h.out.Stop || t.Final {
			return
		}
		h.preStep(ctx, inputs)
	}
	if h.out.Refusal == nil {
		h.assemble(ctx)
		h.exposeTools(ctx)
		h.window(ctx)
	}
}

func (h stepHooks) continuation(ctx context.Context) {
	type decision struct {
		Kind string `json:"kind"`
	}
	h.out.Stop = h.state.Turn.Final
	_ = runHooks(ctx, h.frame, pack.StepContinuation, // a failure leaves the decision as it was
		func() payload {
			now := decision{"continue"}
			if h.out.Stop {
				now.Kind = "stop"
			}
			return payload{"step": h.step(h.need.Step - 1), "decision": now}
		},
		func(d decision) error {
			if d.Kind != "stop" && d.Kind != "continue" {
				return errors.New("kind must be continue or stop")
			}
			h.out.Stop = d.Kind == "stop"
			return nil
		})
}

// hookInput is an input as hooks see it.
type hookInput struct {
	MessageID string `json:"messageId"`
	Text      string `json:"text"`
}

func (h stepHooks) preStep(ctx context.Context, original []ledger.Item) {
	type decision struct {
		Kind   string      `json:"kind"`
		Inputs []hookInput `json:"inputs,omitzero"`
		Reason string      `json:"reason,omitempty"`
	}
	sent, revision := []hookInput{}, &journal.InputsRevised{Step: h.need.Step}
	for _, item := range original {
		sent, revision.Drop = append(sent, hookInput{item.ID, item.Message.Text()}), append(revision.Drop, item.ID)
	}
	now := decision{Kind: "enter", Inputs: sent}
	err := runHooks(ctx, h.frame, pack.PreStep,
		func() payload { return payload{"step": h.step(h.need.Step), "inputs": now.Inputs, "decision": now} },
		func(d decision) error {
			switch {
			case d.Kind == "reject" && d.Reason != "":
				now.Kind, now.Reason = d.Kind, d.Reason
			case d.Kind != "enter" || d.Inputs == nil:
				return errors.New(`expected {kind: "enter", inputs} or {kind: "reject", reason}`)
			case now.Kind == "enter":
				items, err := h.reviseInputs(original, d.Inputs)
				if err != nil {
					return err
				}
				now, revision.Inputs = d, items
			}
			return nil
		})
	switch {
	case now.Kind == "reject":
		h.out.Refusal = &journal.Ending{Status: journal.Failed, Code: "turn_refused", Message: fmt.Sprintf("%.2000s", now.Reason)}
	case err != nil:
		h.out.Refusal = &journal.Ending{Status: journal.Failed, Code: "hook_failed", Message: fmt.Sprintf("%.2000v", err)}
	case slices.Equal(now.Inputs, sent):
		return
	}
	h.out.Revision = revision
	if h.out.Refusal != nil {
		revision.Inputs = nil // or the next turn would show them to the model
	}
}

// reviseInputs turns a hook's inputs into messages. One that keeps its id keeps its files.
func (h stepHooks) reviseInputs(original []ledger.Item, inputs []hookInput) (items []ledger.Item, err error) {
	if len(original) > 0 && len(inputs) == 0 {
		return nil, errors.New("it left no input")
	}
	for i, in := range inputs {
		m, id := model.Message{Role: model.User}, fmt.Sprintf("%d+%d", h.state.Seq, i)
		if at := slices.IndexFunc(original, func(item ledger.Item) bool { return item.ID == in.MessageID }); at >= 0 {
			id = in.MessageID
			m.Parts = slices.DeleteFunc(slices.Clone(original[at].Message.Parts), func(p model.Part) bool { return p.Type == model.Text })
			original = slices.Delete(slices.Clone(original), at, at+1)
		}
		if strings.TrimSpace(in.Text) != "" {
			m.Parts = append(model.TextParts(ledger.Escape(in.Text)), m.Parts...)
		}
		if len(m.Parts) == 0 {
			return nil, fmt.Errorf("inputs[%d] is empty", i)
		}
		items = append(items, ledger.NewItem(id, m))
	}
	return items, nil
}

// assemble makes the text the system prompt. Sections that it does not hold go
// to the ledger, where a change costs no cache.
func (h stepHooks) assemble(ctx context.Context) {
	type section struct {
		ID   string `json:"id"`
		Text string `json:"text"`
	}
	type assembly struct {
		Text     string    `json:"text"`
		Sections []section `json:"sections"`
	}
	instructions := h.rules.Agent.Instructions
	now := assembly{instructions, []section{{"instructions", instructions}}}
	_ = runHooks(ctx, h.frame, pack.AssemblePrompt, // a failure leaves the prompt as it was
		func() payload { return payload{"context": h.hookContext(), "assembly": now} },
		func(a assembly) error {
			now = a
			return nil
		})
	if now.Text != instructions {
		h.out.System = &now.Text
	}
	var extra []string
	for _, s := range now.Sections {
		if s.ID != "instructions" && !strings.Contains(now.Text, s.Text) {
			extra = append(extra, s.Text)
		}
	}
	if len(extra) > 0 {
		h.out.Blocks = append(h.out.Blocks, ledger.Block{Type: ledger.AgentHookContext, Content: strings.Join(extra, "\n\n")})
	}
}

// hookTool is a tool as packages see it.
type hookTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
}

func (h stepHooks) exposeTools(ctx context.Context) {
	tools := []hookTool{}
	for _, name := range h.need.Ceiling {
		if t, _ := h.rules.Agent.Tool(name); !slices.Contains(h.out.Hidden, name) {
			tools = append(tools, hookTool{name, t.Description, t.InputSchema})
		}
	}
	has := func(list []hookTool, name string) bool {
		return slices.ContainsFunc(list, func(s hookTool) bool { return s.Name == name })
	}
	err := runHooks(ctx, h.frame, pack.ToolExposure,
		func() payload { return payload{"step": h.step(h.need.Step), "tools": tools} },
		func(kept []hookTool) error {
			for _, s := range kept {
				switch at := slices.IndexFunc(tools, func(t hookTool) bool { return t.Name == s.Name }); {
				case at < 0:
					return fmt.Errorf("it cannot add the tool %.80q", s.Name)
				case s.Description != tools[at].Description || !sameJSON(s.InputSchema, tools[at].InputSchema):
					return fmt.Errorf("it cannot change the tool %s, only leave it out", s.Name)
				}
			}
			tools = slices.DeleteFunc(tools, func(s hookTool) bool { return !has(kept, s.Name) })
			return nil
		})
	h.out.Hidden = slices.DeleteFunc(slices.Clone(h.need.Ceiling), func(name string) bool { return err == nil && has(tools, name) })
}
