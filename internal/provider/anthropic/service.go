package anthropic

import (
	"encoding/json"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/filelimit"
	"github.com/tarry-run/tarry/internal/provider/modelwire"
)

// describe states what the Messages API takes.
func describe(model.Request) modelwire.Service {
	return modelwire.Service{
		Files:     modelwire.FileLimits{Limits: filelimit.Of("anthropic"), ImageSide: 8000, SmallInCrowds: true},
		PlainKeys: true, AddsType: true, FallsSilent: true,
		Output: &modelwire.OutputFormat{
			Path: "output_config.format",
			Wrap: func(schema json.RawMessage) any { return object{"type": "json_schema", "schema": schema} },
		},
	}
}
