package bedrock

import (
	"fmt"
	"strings"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/modelwire"
)

// documentFormats holds Bedrock's names for the documents that it reads.
var documentFormats = map[string]string{
	"application/pdf": "pdf", "application/msword": "doc", "application/vnd.ms-excel": "xls",
	"application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
	"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet":       "xlsx",
}

// A fileNamer counts a request's documents, whose names must differ.
type fileNamer int

// encode returns the blocks of a user's message or a tool's result.
func (n *fileNamer) encode(parts []model.Part) []object {
	var blocks []object
	for _, p := range parts {
		mediaType, source := modelwire.MediaType(p), object{"bytes": p.Data}
		switch {
		case p.Type == model.Reasoning, p.Type == model.Text && modelwire.Blank(p.Text):
		case p.Type == model.Text:
			blocks = append(blocks, object{"text": p.Text})
		case modelwire.Blank(string(p.Data)):
			blocks = append(blocks, object{"text": modelwire.EmptyFile})
		case modelwire.IsText(p):
			blocks = append(blocks, object{"text": string(p.Data)})
		case p.Type == model.Image:
			blocks = append(blocks, object{"image": object{"format": strings.TrimPrefix(mediaType, "image/"), "source": source}})
		default:
			*n++
			blocks = append(blocks, object{"document": object{"format": documentFormats[mediaType], "source": source, "name": fmt.Sprintf("Document %d", *n)}})
		}
	}
	return blocks
}
