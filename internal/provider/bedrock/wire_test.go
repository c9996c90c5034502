package bedrock_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"
	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/providertest"
)

type object = map[string]any

var (
	route      = regexp.MustCompile(`^/model/(.+)/converse-stream$`)
	identifier = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
)

// converse is Bedrock's side of ConverseStream.
type converse struct{}

// A reading is one request being checked.
type reading struct {
	providertest.Prompt
	problems    []error
	unanswered  []string
	documents   []string
	cachePoints int
	hasTools    bool
}

func (r *reading) require(ok bool, rule string) {
	if !ok {
		r.problems = append(r.problems, errors.New(rule))
	}
}

func (converse) Read(req *http.Request, body []byte) (providertest.Prompt, error) {
	path := route.FindStringSubmatch(req.URL.Path)
	if path == nil || !json.Valid(body) || !strings.Contains(req.Header.Get("Authorization"), "/bedrock/aws4_request") {
		return providertest.Prompt{}, errors.New("not a signed ConverseStream request")
	}
	root := gjson.ParseBytes(body)
	r := &reading{hasTools: root.Get("toolConfig").Exists()}
	r.Model, r.MaxTokens = path[1], int(root.Get("inferenceConfig.maxTokens").Int())
	r.require(!r.hasTools || root.Get("toolConfig.tools.0").Exists(), "toolConfig needs a tool")
	for _, tool := range root.Get("toolConfig.tools.#.toolSpec").Array() {
		r.require(identifier.MatchString(tool.Get("name").Str) && tool.Get("inputSchema.json.type").Str == "object", "bad toolSpec")
		r.require(!tool.Get("description").Exists() || tool.Get("description").Str != "", "empty description")
		r.Tools, r.Units = append(r.Tools, tool.Get("name").Str), append(r.Units, tool.Raw)
	}
	for _, block := range root.Get("system").Array() {
		if !r.cachePoint(block) {
			r.System += r.text(block)
			r.Units = append(r.Units, block.Raw)
		}
	}
	messages := root.Get("messages").Array()
	r.require(len(messages)%2 == 1, "the conversation must end with the user")
	for i, m := range messages {
		role := []model.Role{model.User, model.Assistant}[i%2]
		r.require(m.Get("role").Str == string(role), "roles must alternate, from the user's")
		r.require(m.Get("content.0").Exists(), "empty message")
		r.require(!m.Get("content.#(document)").Exists() || m.Get("content.#(text)").Exists(), "a document needs text")
		r.require(!m.Get("content.@reverse.0.reasoningContent").Exists(), "a message ends with reasoning")
		prefix := slices.Clone(r.Units)
		for _, block := range m.Get("content").Array() {
			if !r.cachePoint(block) {
				r.block(role, block, prefix)
				r.Units = append(r.Units, string(role)+block.Raw)
			}
		}
		r.require(role == model.Assistant || len(r.unanswered) == 0, "a call has no result")
	}
	r.require(r.cachePoints <= 4, "more than 4 cache points")
	r.Caches = r.cachePoints > 0
	return r.Prompt, errors.Join(r.problems...)
}

func (r *reading) cachePoint(block gjson.Result) bool {
	r.require(len(block.Map()) == 1, "a block must have one member")
	if block.Get("cachePoint.type").Str != "default" {
		return false
	}
	r.cachePoints++
	return true
}

func (r *reading) text(block gjson.Result) string {
	r.require(strings.TrimSpace(block.Get("text").Str) != "", "blank text")
	return block.Get("text").Str
}

func (r *reading) block(role model.Role, block gjson.Result, prefix []string) {
	use, result := block.Get("toolUse"), block.Get("toolResult")
	r.require(role == model.Assistant || result.Exists() || len(r.unanswered) == 0, "results must come first")
	switch {
	case use.Exists():
		c := model.Call{ID: use.Get("toolUseId").Str, Name: use.Get("name").Str, Input: use.Get("input").Raw}
		r.require(r.hasTools, "tool blocks need toolConfig")
		r.require(identifier.MatchString(c.ID) && identifier.MatchString(c.Name) && use.Get("input").IsObject(), "bad toolUse")
		r.unanswered, r.Items = append(r.unanswered, c.ID), append(r.Items, providertest.Called(c))
	case result.Exists():
		id := result.Get("toolUseId").Str
		r.require(slices.Contains(r.unanswered, id), "a result has no call")
		r.require(result.Get("status").Str != "error" || result.Get("content.0").Exists(), "empty error result")
		r.unanswered = slices.DeleteFunc(r.unanswered, func(open string) bool { return open == id })
		var text string
		var files []providertest.Item
		for _, part := range result.Get("content").Array() {
			if part.Get("text").Exists() {
				text += r.text(part)
			} else {
				files = append(files, r.file(part))
			}
		}
		r.Items = append(append(r.Items, providertest.Result(id, text)), files...)
	case block.Get("reasoningContent.redactedContent").Exists():
		r.Items = append(r.Items, providertest.Thought(block.Get("reasoningContent.redactedContent").Str))
	case block.Get("reasoningContent").Exists():
		thought := block.Get("reasoningContent.reasoningText")
		r.require(thought.Get("signature").Str == providertest.Sign(prefix, thought.Get("text").Str), "invalid signature")
		r.Items = append(r.Items, providertest.Thought(thought.Get("text").Str))
	case block.Get("text").Exists():
		r.Items = append(r.Items, providertest.Said(role, r.text(block)))
	default:
		r.Items = append(r.Items, r.file(block))
	}
}

func (r *reading) file(block gjson.Result) providertest.Item {
	file, family := block.Get("image"), "image/"
	if !file.Exists() {
		file, family = block.Get("document"), "application/"
		name := file.Get("name").Str
		r.require(name != "" && !strings.Contains(name, ".") && !slices.Contains(r.documents, name), "bad or repeated document name")
		r.documents = append(r.documents, name)
	}
	data, err := base64.StdEncoding.DecodeString(file.Get("source.bytes").Str)
	r.require(err == nil && len(data) > 0, "bad file")
	return providertest.File(family+file.Get("format").Str, data)
}

func (converse) Refuse(w http.ResponseWriter, reason string) {
	fail(w, 400, "ValidationException", reason)
}

func fail(w http.ResponseWriter, status int, exception, reason string) {
	w.Header().Set("X-Amzn-Errortype", exception+":http://internal.amazon.com/coral/com.amazon.bedrock/")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"message": reason})
}

// send writes one frame: an event, or an exception.
func send(w http.ResponseWriter, name string, payload object) {
	kind := "event"
	if strings.HasSuffix(name, "Exception") {
		kind = "exception"
	}
	var frame eventstream.Message
	frame.Headers.Set(":message-type", eventstream.StringValue(kind))
	frame.Headers.Set(":"+kind+"-type", eventstream.StringValue(name))
	frame.Headers.Set(":content-type", eventstream.StringValue("application/json"))
	frame.Payload, _ = json.Marshal(payload)
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	_ = eventstream.NewEncoder().Encode(w, frame)
	_ = http.NewResponseController(w).Flush()
}

func sendDelta(w http.ResponseWriter, index int, delta object) {
	send(w, "contentBlockDelta", object{"contentBlockIndex": index, "delta": delta, "p": "abcdef"})
}

func sendEnd(w http.ResponseWriter, stop string, u model.Usage) {
	send(w, "messageStop", object{"stopReason": stop})
	send(w, "metadata", object{"metrics": object{"latencyMs": 1}, "usage": object{
		"inputTokens": u.InputTokens, "outputTokens": u.OutputTokens, "totalTokens": u.Tokens(),
		"cacheReadInputTokens": u.CacheReadTokens, "cacheWriteInputTokens": u.CacheWriteTokens,
	}})
}

func (c converse) Play(w http.ResponseWriter, p providertest.Prompt, s providertest.Step) {
	switch s.Fault {
	case providertest.RateLimited:
		w.Header().Set("Retry-After", fmt.Sprint(providertest.RetryAfter.Seconds()))
		fail(w, 429, "ThrottlingException", "Too many tokens, please wait before trying again.")
	case providertest.TooLong:
		c.Refuse(w, "Input is too long for requested model.")
	case providertest.BadKey:
		fail(w, 403, "UnrecognizedClientException", "The security token included in the request is invalid.")
	case providertest.NoModel:
		c.Refuse(w, "The provided model identifier is invalid.")
	case providertest.ServerError:
		fail(w, 500, "InternalServerException", "Try again.")
	default:
		playStream(w, p, s)
	}
}

func playStream(w http.ResponseWriter, p providertest.Prompt, s providertest.Step) {
	send(w, "messageStart", object{"role": "assistant"})
	var index int
	endBlock := func() {
		send(w, "contentBlockStop", object{"contentBlockIndex": index})
		index++
	}
	if s.Reasoning != "" {
		for _, piece := range providertest.Pieces(s.Reasoning) {
			sendDelta(w, index, object{"reasoningContent": object{"text": piece}})
		}
		sendDelta(w, index, object{"reasoningContent": object{"signature": providertest.Sign(p.Units, s.Reasoning)}})
		endBlock()
	}
	if s.Text != "" {
		for _, piece := range providertest.Pieces(s.Text) {
			sendDelta(w, index, object{"text": piece})
		}
		endBlock()
	}
	stop := "end_turn"
	for _, c := range s.Calls {
		send(w, "contentBlockStart", object{"contentBlockIndex": index, "start": object{"toolUse": object{"toolUseId": c.ID, "name": c.Name}}})
		for _, piece := range providertest.Pieces(c.Input) {
			sendDelta(w, index, object{"toolUse": object{"input": piece}})
		}
		endBlock()
		stop = "tool_use"
	}
	switch s.Fault {
	case providertest.CutShort:
	case providertest.Overloaded:
		send(w, "serviceUnavailableException", object{"message": "Bedrock is unable to process your request."})
	case providertest.WindowFull:
		sendEnd(w, "model_context_window_exceeded", s.Usage)
	default:
		sendEnd(w, cmp.Or(map[model.Stop]string{model.Truncated: "max_tokens", model.Refused: "content_filtered"}[s.Stop], stop), s.Usage)
	}
}
