package aisdk

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
)

// Chunk is one event of a UI message stream.
type Chunk map[string]any

// marks is the providerMetadata of a text or a reasoning part, which the client
// keeps and sends back.
type marks struct {
	Tarry struct {
		// Seq is that of the step.started of the attempt that said it.
		Seq       uint64 `json:"seq"`
		Discarded bool   `json:"discarded,omitempty"`
	} `json:"tarry"`
}

// saying is the text, or the reasoning, of one attempt.
type saying struct {
	seq  uint64
	kind model.PartType
}

// writer sends the chunks that add to a message, and knows what is in it.
type writer struct {
	send func(Chunk)

	// step counts the message's steps, and inStep is set if this stream began the
	// last. due means that the model has begun another.
	step        int
	inStep, due bool
	// resumed means that the client holds the start of the message.
	resumed bool
	// asking means that the last step holds an open question.
	asking bool
	had    map[saying]bool
	tools  map[string]*toolPart

	attempt uint64
	said    map[model.PartType][]byte
	open    model.PartType
}

func newWriter(have message) *writer {
	w := &writer{resumed: have.ID != "", had: map[saying]bool{}, tools: map[string]*toolPart{}, said: map[model.PartType][]byte{}}
	for _, p := range have.Parts {
		switch mark := p.ProviderMetadata.Tarry; {
		case p.Type == "step-start":
			w.step++
		case p.ToolCallID != "":
			w.tools[p.ToolCallID] = &toolPart{step: w.step, finished: p.finished(), asked: p.question()}
		case p.State == "done" && !mark.Discarded:
			w.had[saying{mark.Seq, model.PartType(p.Type)}] = true
		}
	}
	return w
}

// begin notes an attempt at a step, which shows once it adds something.
func (w *writer) begin(seq uint64) {
	w.discard()
	w.attempt, w.due = seq, true
	clear(w.said)
}

// enter is called before a part is added.
func (w *writer) enter() {
	if w.due {
		w.nextStep()
	}
}

func (w *writer) nextStep() {
	w.endStep()
	w.send(Chunk{"type": "start-step"})
	w.step++
	w.inStep, w.due = true, false
}

func (w *writer) endStep() {
	if w.close(false); w.inStep {
		w.send(Chunk{"type": "finish-step"})
	}
	w.inStep = false
}

func (w *writer) write(kind model.PartType, text string) {
	if text == "" || w.had[saying{w.attempt, kind}] {
		return
	}
	if w.open != kind {
		w.close(false)
		w.enter()
		w.open = kind
		w.send(w.piece("start"))
	}
	w.said[kind] = append(w.said[kind], text...)
	delta := w.piece("delta")
	delta["delta"] = text
	w.send(delta)
}

func (w *writer) piece(suffix string) Chunk {
	return Chunk{"type": string(w.open) + "-" + suffix, "id": fmt.Sprint(w.open, "-", w.attempt)}
}

func (w *writer) close(discarded bool) {
	if w.open == "" {
		return
	}
	var m marks
	m.Tarry.Seq, m.Tarry.Discarded = w.attempt, discarded
	end := w.piece("end")
	end["providerMetadata"] = m
	w.send(end)
	w.open = ""
}

// discard marks the part that is being written as not the model's answer. The
// protocol has no way to take one back.
func (w *writer) discard() { w.close(true) }

// complete sends what the deltas left out of a reply.
func (w *writer) complete(m *engine.Message) {
	var reasoning strings.Builder
	for _, p := range m.Parts {
		if p.Type == model.Reasoning {
			reasoning.WriteString(p.Text)
		}
	}
	if len(w.said[model.Text]) == 0 { // or else the reasoning is over
		if rest, ok := strings.CutPrefix(reasoning.String(), string(w.said[model.Reasoning])); ok {
			w.write(model.Reasoning, rest)
		}
	}
	rest, ok := strings.CutPrefix(m.Content, string(w.said[model.Text]))
	if !ok { // middleware has changed it
		w.discard()
	}
	w.write(model.Text, rest)
	w.close(false)
}

// finish ends the stream of a turn that has ended or waits.
func (w *writer) finish(turn engine.Turn) {
	w.discard()
	// A client sends again for as long as it has answered all of the last step.
	if w.resumed && !w.inStep && !w.asking {
		w.nextStep()
	}
	w.endStep()
	w.send(Chunk{"type": "message-metadata", "messageMetadata": map[string]any{"turn_id": turn.ID, "status": turn.Status, "usage": turn.Usage}})
	if turn.Status == "failed" {
		w.fail(turn.Error.Code, turn.Error.Message)
		return
	}
	reason := map[string]string{"completed": "stop", "waiting": "tool-calls"}[turn.Status]
	w.send(Chunk{"type": "finish", "finishReason": cmp.Or(reason, "other")})
}

func (w *writer) fail(code, message string) {
	w.send(Chunk{"type": "error", "errorText": code + ": " + message})
}
