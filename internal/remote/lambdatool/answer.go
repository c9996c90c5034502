package lambdatool

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/remote/httptool"
	"github.com/tarry-run/tarry/internal/remote/redact"
)

// answer reads what a function returned. Lambda's usual {statusCode, body} means
// what it does over HTTP, and any other value is the result.
func answer(payload []byte, hidden redact.Redactor) (tool.Result, error) {
	status, body := 200, payload
	if code, content, ok := proxyResponse(payload); ok {
		status, body = code, content
	}
	var text string
	if json.Unmarshal(body, &text) == nil { // null too
		body = []byte(text)
	}
	return httptool.Result(status, body, hidden)
}

// proxyResponse takes no object with other keys, which is data that has a statusCode.
func proxyResponse(payload []byte) (status int, body []byte, ok bool) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(payload, &fields) != nil || json.Unmarshal(fields["statusCode"], &status) != nil || status < 200 || status > 599 {
		return 0, nil, false
	}
	for name := range fields {
		if !slices.Contains([]string{"statusCode", "body", "headers", "multiValueHeaders", "cookies", "isBase64Encoded"}, name) {
			return 0, nil, false
		}
	}
	return status, fields["body"], true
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
