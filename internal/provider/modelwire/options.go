package modelwire

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// Body encodes a request's fields with model.options laid over them. An option
// replaces the field of its name, and null removes it; one that names a
// reserved field is refused. The top-level keys come out sorted, and raw JSON
// below them keeps its order.
func Body(fields map[string]any, options json.RawMessage, reserved ...string) ([]byte, error) {
	var overlay map[string]json.RawMessage
	if len(options) > 0 && json.Unmarshal(options, &overlay) != nil {
		return nil, Misconfiguredf("model.options must be an object")
	}
	fields = maps.Clone(fields)
	for _, name := range slices.Sorted(maps.Keys(overlay)) {
		switch {
		case slices.Contains(reserved, name):
			return nil, Misconfiguredf("model.options.%s is set by Tarry; remove it", name)
		case string(overlay[name]) == "null":
			delete(fields, name)
		default:
			fields[name] = overlay[name]
		}
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(fields); err != nil {
		return nil, Misconfiguredf("encode the model request: %v", err)
	}
	return body.Bytes(), nil
}
