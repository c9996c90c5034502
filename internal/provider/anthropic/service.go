package anthropic

import (
	"encoding/json"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/modelwire"
)

// describe states what the Messages API takes. It measures in base64: 5 MiB for
// an image, and 32 MB for a request, of which some is left for text.
func describe(model.Request) modelwire.Service {
	return modelwire.Service{
		Files:     modelwire.FileLimits{Images: 100, ImageBytes: 5 << 20 / 4 * 3, ImageSide: 8000, SmallInCrowds: true, TotalBytes: 22 << 20},
		PlainKeys: true, AddsType: true, FallsSilent: true,
		Output: &modelwire.OutputFormat{
			Path: "output_config.format",
			Wrap: func(schema json.RawMessage) any { return object{"type": "json_schema", "schema": schema} },
		},
	}
}
