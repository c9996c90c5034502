// Package openaitest is a loopback server for each of OpenAI's two formats, which
// refuses what the real service does. It does not link the SDK.
package openaitest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/providertest"
)

type object = map[string]any

// A reading is one request being checked, in either format.
type reading struct {
	providertest.Prompt
	providertest.Rules
	unanswered []string
}

func startReading(req *http.Request, body []byte, path string) (*reading, gjson.Result) {
	r, root := &reading{}, gjson.ParseBytes(body)
	r.Model = root.Get("model").Str
	r.Require(req.URL.Path == path && json.Valid(body) && root.Get("stream").Bool(), "not a streamed request to %s", path)
	r.Require(len(body) <= 50<<20, "the request is too large")
	r.Characters(root.Raw)
	r.Require(req.Header.Get("Authorization") == "Bearer "+providertest.Key, "bad key")
	r.Require(root.Get("tools.0").Exists() || !root.Get("tools").Exists() && !root.Get("tool_choice").Exists(), "no tools to choose from")
	return r, root
}

func (r *reading) finish() (providertest.Prompt, error) {
	r.Require(r.Images <= 500, "too many images")
	r.Require(len(r.Items) > 0, "no input")
	r.Require(len(r.unanswered) == 0, "a call has no result")
	return r.Prompt, r.Err()
}

func (r *reading) tool(function gjson.Result) {
	r.Require(providertest.Identifier.MatchString(function.Get("name").Str), "bad tool name")
	r.ToolSchema(function.Get("parameters"), "enum", "const", "not")
	r.Tools, r.Units = append(r.Tools, function.Get("name").Str), append(r.Units, function.Raw)
}

func (r *reading) call(id string, function gjson.Result) {
	r.Require(id != "" && len(id) <= 64 && function.Get("arguments").Type == gjson.String, "bad call")
	r.Require(providertest.Identifier.MatchString(function.Get("name").Str), "bad name in a call")
	r.Characters(function.Get("arguments").Str)
	r.unanswered = append(r.unanswered, id)
	r.Items = append(r.Items, providertest.Called(model.Call{ID: id, Name: function.Get("name").Str, Input: function.Get("arguments").Str}))
}

func (r *reading) answer(id string) {
	r.Require(slices.Contains(r.unanswered, id), "a result has no call")
	r.unanswered = slices.DeleteFunc(r.unanswered, func(open string) bool { return open == id })
}

func (r *reading) file(url string) providertest.Item {
	mediaType, encoded, _ := strings.Cut(strings.TrimPrefix(url, "data:"), ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	r.Require(err == nil && len(data) > 0, "bad data URL")
	if strings.HasPrefix(mediaType, "image/") {
		return r.File(mediaType, data, 20<<20)
	}
	r.Require(mediaType == "application/pdf" || strings.HasPrefix(mediaType, "application/vnd."), "unsupported file type %q", mediaType)
	return r.File(mediaType, data, 50<<20)
}

// failures is how both formats refuse a request.
type failures struct{}

// Refuse implements providertest.Wire.
func (failures) Refuse(w http.ResponseWriter, reason string) { fail(w, 400, "invalid_value", reason) }

func fail(w http.ResponseWriter, status int, code, reason string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"error": object{"message": reason, "code": code}})
}

// failEarly plays the faults that come in place of a stream.
func failEarly(w http.ResponseWriter, fault providertest.Fault) bool {
	switch fault {
	case providertest.RateLimited:
		w.Header().Set("Retry-After", fmt.Sprint(providertest.RetryAfter.Seconds()))
		fail(w, 429, "rate_limit_exceeded", "Rate limit reached.")
	case providertest.TooLong, providertest.WindowFull:
		fail(w, 400, "context_length_exceeded", "Your input exceeds the context window of this model.")
	case providertest.BadKey:
		fail(w, 401, "invalid_api_key", "Incorrect API key provided: "+providertest.Key)
	case providertest.NoModel:
		fail(w, 404, "model_not_found", "The model does not exist.")
	case providertest.ServerError:
		fail(w, 500, "server_error", "The server had an error.")
	default:
		return false
	}
	return true
}

func send(w http.ResponseWriter, data object) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name, ok := data["type"]; ok {
		_, _ = fmt.Fprintf(w, "event: %s\n", name)
	}
	encoded, _ := json.Marshal(data)
	_, _ = fmt.Fprintf(w, "data: %s\n\n", encoded)
	_ = http.NewResponseController(w).Flush()
}

func promptTokens(u model.Usage) (total int, details object) {
	return u.Tokens() - u.OutputTokens, object{"cached_tokens": u.CacheReadTokens, "cache_write_tokens": u.CacheWriteTokens}
}
