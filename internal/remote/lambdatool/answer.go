package lambdatool

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/remote/httptool"
	"github.com/tarry-run/tarry/internal/remote/redact"
)

// answer reads what a function returned. Lambda's usual {statusCode, body} means
// what it does over HTTP, and any other value is the result.
func answer(payload []byte, hidden redact.Redactor) (tool.Result, error) {
	r, ok := proxyResponse(payload)
	if !ok {
		r = response{status: http.StatusOK, body: payload}
	}
	var text string
	if json.Unmarshal(r.body, &text) == nil { // null too
		r.body = []byte(text)
	}
	if raw, err := base64.StdEncoding.DecodeString(text); r.encoded && text != "" && err == nil {
		r.body = raw
	} else {
		r.header.Del("Content-Type") // JSON is UTF-8, whatever charset the function names
	}
	return httptool.Result(r.status, r.header, r.body, hidden)
}

type response struct {
	status  int
	header  http.Header
	body    []byte
	encoded bool
}

// proxyResponse takes no object with other keys, which is data that has a statusCode.
func proxyResponse(payload []byte) (r response, ok bool) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(payload, &fields) != nil || json.Unmarshal(fields["statusCode"], &r.status) != nil || r.status < 200 || r.status > 599 {
		return r, false
	}
	for name := range fields {
		if !slices.Contains([]string{"statusCode", "body", "headers", "multiValueHeaders", "cookies", "isBase64Encoded"}, name) {
			return r, false
		}
	}
	// Headers of the wrong shape are passed over: the function has run all the same.
	var single map[string]any
	var multiple map[string][]any
	_, _ = json.Unmarshal(fields["headers"], &single), json.Unmarshal(fields["multiValueHeaders"], &multiple)
	r.header, r.body, r.encoded = http.Header{}, fields["body"], string(fields["isBase64Encoded"]) == "true"
	for name, value := range single {
		r.header.Add(name, fmt.Sprint(value))
	}
	for name, values := range multiple {
		for _, value := range values {
			r.header.Add(name, fmt.Sprint(value))
		}
	}
	return r, true
}

// cutOff are the errors that Lambda reports for a function that it stopped, or
// whose result it dropped. Older runtimes give those no type.
var cutOff = []string{"", "Sandbox.Timedout", "Sandbox.Failure", "Runtime.ExitError", "Runtime.OutOfMemory", "Runtime.Unknown",
	"Runtime.MarshalError", "Runtime.TruncatedResponse", "Extension.Crash", "Function.ResponseSizeTooLarge"}

// failure reads a function's error, without its stack.
func failure(name string, payload []byte, hidden redact.Redactor) (tool.Result, error) {
	var report struct{ ErrorType, ErrorMessage string }
	if json.Unmarshal(payload, &report) != nil || report.ErrorType+report.ErrorMessage == "" {
		report.ErrorMessage = strings.ToValidUTF8(string(payload), "\ufffd")
	}
	cause := hidden.Redact(strings.Trim(report.ErrorType+": "+report.ErrorMessage, ": "))
	if slices.Contains(cutOff, report.ErrorType) {
		return tool.Result{}, fmt.Errorf("no answer from %s (%.2000s): %w", name, cause, tool.ErrOutcomeUnknown)
	}
	return tool.Result{Content: "The function failed: " + cause, IsError: true}, nil
}
