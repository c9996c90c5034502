package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/remote/redact"
)

// result puts an answer as text, a part a line. What is not text is described.
func result(answer *sdk.CallToolResult, hidden redact.Redactor) tool.Result {
	if answer.NeedsInput() {
		return tool.Result{Content: "The tool did not finish: its MCP server asked for more input, which Tarry cannot give.", IsError: true}
	}
	var parts []string
	for _, content := range answer.Content {
		parts = append(parts, describe(content))
	}
	if answer.StructuredContent != nil && !repeatsText(answer) {
		var data strings.Builder
		encoder := json.NewEncoder(&data)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(answer.StructuredContent) // it was decoded from JSON
		parts = append(parts, strings.TrimSpace(data.String()))
	}
	return tool.Result{Content: strings.ToValidUTF8(hidden.Redact(strings.Join(parts, "\n")), "\ufffd"), IsError: answer.IsError}
}

// repeatsText reports whether the structured content is also there as text. The
// specification asks for that, but some servers give only a summary.
func repeatsText(answer *sdk.CallToolResult) bool {
	// Python's SDK wraps a value that is not an object as {"result": value}.
	fields, _ := answer.StructuredContent.(map[string]any)
	for _, content := range answer.Content {
		part, ok := content.(*sdk.TextContent)
		if ok && (json.Valid([]byte(part.Text)) || len(fields) == 1 && fields["result"] == part.Text) {
			return true
		}
	}
	return false
}

func describe(content sdk.Content) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return omitted("An image", c.MIMEType, c.Data)
	case *sdk.AudioContent:
		return omitted("Audio", c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("[Resource %s: %s] %s", c.URI, cmp.Or(c.Title, c.Name), c.Description))
	case *sdk.EmbeddedResource:
		if r := c.Resource; r != nil && r.Blob != nil {
			return omitted("Resource "+r.URI, r.MIMEType, r.Blob)
		} else if r != nil {
			return fmt.Sprintf("[Resource %s]\n%s", r.URI, r.Text)
		}
	}
	return "[Content that is not text was left out.]"
}

func omitted(what, mediaType string, data []byte) string {
	return fmt.Sprintf("[%s (%s, %d bytes) was left out: a result holds only text.]", what, cmp.Or(mediaType, "binary"), len(data))
}
