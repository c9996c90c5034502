package bedrock

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tarry-run/tarry/engine/model"
)

// formats holds Bedrock's names for the media types that it reads.
var formats = map[model.PartType]map[string]string{
	model.Image: {"image/png": "png", "image/jpeg": "jpeg", "image/jpg": "jpeg", "image/gif": "gif", "image/webp": "webp"},
	model.Document: {
		"application/pdf": "pdf", "application/msword": "doc", "application/vnd.ms-excel": "xls",
		"application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
		"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet":       "xlsx",
	},
}

// A fileNamer counts a request's documents, whose names must differ.
type fileNamer int

// encode returns the blocks of a user's message or a tool's result. A file
// that Bedrock cannot read becomes a note, since it may be in a history that
// another provider accepted.
func (n *fileNamer) encode(parts []model.Part) []object {
	var blocks []object
	for _, p := range parts {
		mediaType, _, _ := strings.Cut(strings.ToLower(p.MediaType), ";")
		format := formats[p.Type][strings.TrimSpace(mediaType)]
		file := object{"format": format, "source": object{"bytes": p.Data}}
		switch {
		case p.Type == model.Reasoning, p.Type == model.Text && blank(p.Text):
		case p.Type == model.Text:
			blocks = append(blocks, object{"text": p.Text})
		case blank(string(p.Data)):
			blocks = append(blocks, object{"text": "(an empty file)"})
		case p.Type == model.Image && format != "":
			blocks = append(blocks, object{"image": file})
		case format != "":
			*n++
			file["name"] = fmt.Sprintf("Document %d", *n)
			blocks = append(blocks, object{"document": file})
		case p.Type == model.Document && utf8.Valid(p.Data): // as text, it is not one of the five documents allowed
			blocks = append(blocks, object{"text": string(p.Data)})
		default:
			blocks = append(blocks, object{"text": fmt.Sprintf("(a file of type %q, which this model cannot read)", p.MediaType)})
		}
	}
	return blocks
}
