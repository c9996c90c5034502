package openai

import (
	"encoding/json"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/modelwire"
)

// service states what OpenAI takes in both of its formats. A request may be
// 50 MB in base64, of which some is left for text.
func service() modelwire.Service {
	files := modelwire.FileLimits{Images: 500, ImageBytes: 20 << 20, TotalBytes: 34 << 20}
	for subtype := range officeExtensions {
		files.Others = append(files.Others, "application/"+subtype)
	}
	return modelwire.Service{Files: files, NotAtRoot: []string{"enum", "const", "not"}}
}

func outputFormat(path string, wrap func(named object) object) *modelwire.OutputFormat {
	return &modelwire.OutputFormat{
		Path: path, AllRequired: true,
		Keywords: []string{"pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"},
		Wrap: func(schema json.RawMessage) any {
			return wrap(object{"name": "answer", "strict": true, "schema": schema})
		},
	}
}

func describeResponses(model.Request) modelwire.Service {
	s := service()
	s.Output = outputFormat("text.format", func(named object) object {
		named["type"] = "json_schema"
		return named
	})
	return s
}

func describeCompatible(req model.Request) modelwire.Service {
	s := service()
	// Many servers hold every token to the schema, and no tool can then be called.
	if len(req.Tools) == 0 {
		s.Output = outputFormat("response_format", func(named object) object { return object{"type": "json_schema", "json_schema": named} })
	}
	return s
}

// splitPrompt parts a count of prompt tokens that includes the cached ones.
func splitPrompt(prompt, read, written int) model.Usage {
	if read+written > prompt && max(read, written) <= prompt { // OpenRouter counts what it wrote as read too
		read = max(0, read-written)
	}
	return model.Usage{InputTokens: max(0, prompt-read-written), CacheReadTokens: read, CacheWriteTokens: written}
}
