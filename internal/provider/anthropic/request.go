package anthropic

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/modelwire"
)

const (
	// defaultMaxTokens leaves room to think, and is within every current model's limit.
	defaultMaxTokens = 32000
	// noText stands in where the service wants text and there is none.
	noText = "(no text)"
)

// object is a JSON object. It encodes with sorted keys, so always the same.
type object = map[string]any

type message struct {
	Role    model.Role `json:"role"`
	Content []object   `json:"content"`
}

func encodeRequest(req model.Request) ([]byte, error) {
	tools, system, messages := encodeTools(req.Tools), encodeParts(model.TextParts(req.System)), encodeMessages(req.Messages)
	if req.CacheKey != "" {
		placeBreakpoints(slices.Concat(tools, system), messages, req.Model.Options)
	}
	fields := object{
		"model":      req.Model.Name,
		"max_tokens": cmp.Or(req.Model.MaxOutputTokens, defaultMaxTokens),
		"messages":   messages,
		"stream":     true,
	}
	if len(tools) > 0 {
		fields["tools"] = tools
	}
	if len(system) > 0 {
		fields["system"] = system
	}
	return modelwire.Body(fields, req.Model.Options, "model", "messages", "system", "tools", "stream")
}

// placeBreakpoints marks the end of the preamble, which sessions share, and of
// the last two user messages. The earlier of those is where the last request
// ended. The service looks only 20 blocks back from a breakpoint, so after a
// step with many calls it would not find that place by itself.
func placeBreakpoints(preamble []object, messages []message, options json.RawMessage) {
	marker := json.RawMessage(`{"type":"ephemeral"}`)
	if own := gjson.GetBytes(options, "cache_control"); own.IsObject() { // a long ttl may not follow a short one
		marker = json.RawMessage(own.Raw)
	}
	mark := func(blocks []object) {
		if len(blocks) > 0 {
			blocks[len(blocks)-1]["cache_control"] = marker
		}
	}
	mark(preamble)
	for _, m := range messages[max(0, len(messages)-4):] { // roles alternate
		if m.Role == model.User {
			mark(m.Content)
		}
	}
}

func encodeTools(specs []model.ToolSpec) []object {
	var tools []object
	for _, spec := range specs {
		tool := object{"name": spec.Name, "input_schema": spec.InputSchema}
		if !gjson.GetBytes(spec.InputSchema, "type").Exists() { // the service insists on it
			schema := map[string]json.RawMessage{"type": json.RawMessage(`"object"`)}
			for name, value := range gjson.ParseBytes(spec.InputSchema).Map() {
				schema[name] = json.RawMessage(value.Raw)
			}
			tool["input_schema"] = schema
		}
		if spec.Description != "" {
			tool["description"] = spec.Description
		}
		tools = append(tools, tool)
	}
	return tools
}

// encodeMessages returns messages whose roles alternate, from a user's. What it
// adds to a history it also adds to every longer one, or signatures would break.
func encodeMessages(history []model.Message) []message {
	var out []message
	add := func(role model.Role, blocks ...object) {
		if len(out) == 0 || out[len(out)-1].Role != role {
			out = append(out, message{Role: role})
		}
		last := &out[len(out)-1]
		last.Content = append(last.Content, blocks...)
	}
	if len(history) == 0 || history[0].Role != model.User {
		add(model.User, textBlock(noText))
	}
	for i, m := range history {
		switch m.Role {
		case model.User:
			add(model.User, orNoText(encodeParts(m.Parts))...)
		case model.Tool:
			add(model.User, encodeResult(m))
		case model.Assistant:
			continued := i+1 == len(history) || history[i+1].Role == model.Assistant
			blocks, resumes := encodeAssistant(m, continued)
			if len(blocks) > 0 {
				add(model.Assistant, blocks...)
			}
			if continued && !resumes { // models refuse to finish any other message of theirs
				add(model.User, textBlock("Continue."))
			}
		}
	}
	return out
}

func encodeResult(m model.Message) object {
	content := orNoText(encodeParts(m.Parts))
	block := object{"type": "tool_result", "tool_use_id": identifier(m.CallID), "content": content}
	hasFiles := slices.ContainsFunc(content, func(b object) bool { return b["type"] != "text" })
	if m.IsError && hasFiles { // is_error allows only text
		block["content"] = slices.Insert(content, 0, textBlock("Error:"))
	} else if m.IsError {
		block["is_error"] = true
	}
	return block
}

// encodeParts leaves out blank text, which the service refuses, and reasoning.
func encodeParts(parts []model.Part) []object {
	var blocks []object
	for _, p := range parts {
		switch {
		case p.Type == model.Text && !blank(p.Text):
			blocks = append(blocks, textBlock(p.Text))
		case p.Type == model.Image, p.Type == model.Document:
			blocks = append(blocks, encodeFile(p))
		}
	}
	return blocks
}

// encodeFile tells the model of a file that it cannot be shown. Failing would
// strand a history that began with another provider.
func encodeFile(p model.Part) object {
	mediaType, _, _ := strings.Cut(strings.ToLower(p.MediaType), ";")
	mediaType = strings.TrimSpace(mediaType)
	binary := object{"type": "base64", "media_type": mediaType, "data": p.Data}
	switch {
	case blank(string(p.Data)):
		return textBlock("(an empty file)")
	case slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType):
		return object{"type": "image", "source": binary}
	case mediaType == "application/pdf":
		return object{"type": "document", "source": binary}
	case (strings.HasPrefix(mediaType, "text/") || mediaType == "application/json") && utf8.Valid(p.Data):
		return object{"type": "document", "source": object{"type": "text", "media_type": "text/plain", "data": string(p.Data)}}
	default:
		return textBlock(fmt.Sprintf("(a file of type %q, which this model cannot read)", mediaType))
	}
}

var validIdentifier = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// identifier replaces a call's id or name that only another provider allows.
func identifier(s string) string {
	if validIdentifier.MatchString(s) {
		return s
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(s)))
}

func orNoText(blocks []object) []object {
	if len(blocks) == 0 {
		return []object{textBlock(noText)}
	}
	return blocks
}

func textBlock(text string) object { return object{"type": "text", "text": text} }

func blank(text string) bool { return strings.TrimSpace(text) == "" }
