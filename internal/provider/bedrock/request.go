package bedrock

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/modelwire"
)

// object is a JSON object. It encodes with sorted keys, so always the same.
type object = map[string]any

type message struct {
	Role    model.Role `json:"role"`
	Content []object   `json:"content"`
}

var identifier = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func encodeRequest(req model.Request, set settings) ([]byte, error) {
	messages := encodeMessages(req)
	if set.cachePoint != nil {
		markPrefixes(messages, set.cachePoint)
	}
	fields := object{"messages": messages}
	if !blank(req.System) {
		system := []object{{"text": req.System}}
		if set.cachePoint != nil {
			system = append(system, set.cachePoint)
		}
		fields["system"] = system
	}
	if tools := encodeTools(req); len(tools) > 0 {
		config := object{"tools": tools}
		if set.toolChoice != nil && len(req.Tools) > 0 {
			config["toolChoice"] = set.toolChoice
		}
		fields["toolConfig"] = config
	}
	inference := object{}
	if limit := req.Model.MaxOutputTokens; limit > 0 {
		inference["maxTokens"] = limit
	}
	for name, value := range set.inference {
		inference[name] = value
	}
	if len(inference) > 0 {
		fields["inferenceConfig"] = inference
	}
	return modelwire.Body(fields, set.rest, "modelId", "messages", "system", "toolConfig")
}

// encodeTools offers a stand-in if the history has calls and the request no
// tools, because the service will not read calls without a toolConfig.
func encodeTools(req model.Request) []object {
	specs := req.Tools
	if len(specs) == 0 && slices.ContainsFunc(req.Messages, func(m model.Message) bool { return len(m.Calls) > 0 }) {
		specs = []model.ToolSpec{{Name: "no_tools", Description: "No tools are available now. Never call this; answer in text."}}
	}
	var tools []object
	for _, spec := range specs {
		schema := spec.InputSchema
		if len(schema) == 0 {
			schema = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		tool := object{"name": spec.Name, "inputSchema": object{"json": schema}}
		if !blank(spec.Description) {
			tool["description"] = spec.Description
		}
		tools = append(tools, object{"toolSpec": tool})
	}
	return tools
}

// encodeMessages makes the roles take turns, starting with the user's.
func encodeMessages(req model.Request) []message {
	var out []message
	var files fileNamer
	for _, m := range req.Messages {
		next := message{Role: model.User}
		switch m.Role {
		case model.User:
			next.Content = encodeUser(files.encode(m.Parts))
		case model.Assistant:
			next = message{Role: model.Assistant, Content: encodeAssistant(m, req.Model)}
		case model.Tool:
			next.Content = []object{encodeResult(m, files.encode(m.Parts), req.Model.Name)}
		}
		switch last := len(out) - 1; {
		case len(next.Content) == 0:
		case last < 0 && next.Role == model.Assistant:
			out = append(out, message{Role: model.User, Content: encodeUser(nil)}, next)
		case last >= 0 && out[last].Role == next.Role:
			out[last].Content = append(out[last].Content, next.Content...)
		default:
			out = append(out, next)
		}
	}
	return out
}

// encodeUser adds words where the service wants some: in an empty message, and
// beside a document.
func encodeUser(blocks []object) []object {
	holds := func(kind string) bool {
		return slices.ContainsFunc(blocks, func(block object) bool { return block[kind] != nil })
	}
	if len(blocks) == 0 || holds("document") && !holds("text") {
		return append(blocks, object{"text": "(no text)"})
	}
	return blocks
}

// markPrefixes puts a cache point after the last two user messages: one to
// write, and one where the previous request wrote, however far back that is.
func markPrefixes(messages []message, cachePoint object) {
	for i, left := len(messages)-1, 2; i >= 0 && left > 0; i-- {
		if messages[i].Role != model.User {
			continue
		}
		left--
		content := messages[i].Content
		at := len(content)
		for at > 0 && content[at-1]["document"] != nil { // refused straight after most documents
			at--
		}
		if at > 0 {
			messages[i].Content = slices.Insert(content, at, cachePoint)
		}
	}
}

func encodeResult(m model.Message, content []object, modelName string) object {
	if len(content) == 0 {
		content = []object{{"text": "(no text)"}}
	}
	result := object{"toolUseId": fitName(m.CallID), "content": content}
	switch {
	case !m.IsError:
	case claude.MatchString(modelName), nova.MatchString(modelName):
		result["status"] = "error"
	default: // other models refuse the field
		result["content"] = slices.Insert(content, 0, object{"text": "Error:"})
	}
	return object{"toolResult": result}
}

// fitName replaces a call's id or name, if the service would refuse it, with
// its digest. Another provider may have made it, or a model made it up.
func fitName(name string) string {
	if identifier.MatchString(name) {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:16])
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
