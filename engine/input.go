package engine

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/strictjson"
)

const maxParts = 100

var mediaTypes = map[model.PartType][]string{
	model.Image:    {"image/png", "image/jpeg", "image/gif", "image/webp"},
	model.Document: {"application/pdf", "text/plain", "text/markdown", "text/csv", "text/html"},
}

// inputPart is a part as callers write it.
type inputPart struct {
	Type      model.PartType `json:"type"`
	Text      string         `json:"text"`
	MediaType string         `json:"media_type"`
	Data      string         `json:"data"`
}

// parseInput reads a turn's input: a string, or a list of parts.
func parseInput(raw json.RawMessage) ([]model.Part, error) {
	if !given(raw) {
		return nil, invalid("input", "is required")
	}
	if err := checkText("input", string(raw), maxInput); err != nil {
		return nil, err
	}
	var text string
	if json.Unmarshal(raw, &text) == nil {
		if strings.TrimSpace(text) == "" {
			return nil, invalid("input", "is empty")
		}
		return model.TextParts(text), nil
	}
	var list []json.RawMessage
	if json.Unmarshal(raw, &list) != nil || len(list) == 0 || len(list) > maxParts {
		return nil, invalid("input", "must be a string, or a list of 1 to %d parts", maxParts)
	}
	parts := make([]model.Part, len(list))
	for i, item := range list {
		var p inputPart
		err := strictjson.Decode(item, &p)
		if err == nil {
			parts[i], err = p.part()
		}
		if err != nil {
			return nil, invalid(fmt.Sprintf("input[%d]", i), "%v", err)
		}
	}
	return parts, nil
}

func (p inputPart) part() (model.Part, error) {
	allowed, isMedia := mediaTypes[p.Type]
	mediaType, _, _ := strings.Cut(strings.ToLower(p.MediaType), ";")
	switch {
	case p.Type == model.Text && (strings.TrimSpace(p.Text) == "" || p.Data != ""):
		return model.Part{}, fmt.Errorf("a text part needs text, and takes no data")
	case p.Type == model.Text:
		return model.Part{Type: model.Text, Text: p.Text}, nil
	case !isMedia:
		return model.Part{}, fmt.Errorf("type: %.40q is not text, image or document", p.Type)
	case p.Text != "":
		return model.Part{}, fmt.Errorf("text: belongs in a part of its own")
	case !slices.Contains(allowed, mediaType):
		return model.Part{}, fmt.Errorf("media_type: %.40q is not one of %s", p.MediaType, strings.Join(allowed, ", "))
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(p.Data, "=\r\n"))
	if err != nil || len(data) == 0 {
		return model.Part{}, fmt.Errorf("data: must be the %s in base64, without a data: prefix", p.Type)
	}
	return model.Part{Type: p.Type, MediaType: mediaType, Data: data}, nil
}
