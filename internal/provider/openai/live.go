package openai

import (
	"bytes"

	"github.com/tarry-run/tarry/engine/model"
)

// live passes on what is new in a draft. It counts what it has shown, so a
// server that ends by repeating its whole message is not shown twice.
type live struct {
	stream                      func(model.Part)
	content, reasoning, refusal int
	// closer is the tag that ends the reasoning which opened the content.
	closer    string
	answering bool
}

// show streams what the last chunk added.
func (d *draft) show() {
	l := d.live
	longest := d.thinking // some servers send the same reasoning under two names
	for _, other := range [][]byte{d.reasoning[reasoningFields[0]], d.reasoning[reasoningFields[1]], d.reasoning[reasoningFields[2]], d.detailed} {
		if len(other) > len(longest) {
			longest = other
		}
	}
	l.send(model.Reasoning, longest, &l.reasoning)
	l.sendContent(d.text)
	l.send(model.Text, d.refusal, &l.refusal)
}

func (l *live) send(kind model.PartType, all []byte, shown *int) {
	if len(all) > *shown {
		l.stream(model.Part{Type: kind, Text: string(all[*shown:])})
		*shown = len(all)
	}
}

// sendContent tells a leading <think> block from the answer, and holds back
// what may be the start of a tag.
func (l *live) sendContent(content []byte) {
	for !l.answering {
		rest := content[min(l.content, len(content)):]
		if l.closer != "" {
			end := bytes.Index(rest, []byte(l.closer))
			if end < 0 {
				if tag := bytes.LastIndexByte(rest, '<'); tag >= 0 && bytes.HasPrefix([]byte(l.closer), rest[tag:]) {
					content = content[:l.content+tag]
				}
				l.send(model.Reasoning, content, &l.content)
				return
			}
			l.send(model.Reasoning, content[:l.content+end], &l.content)
			l.content, l.closer = l.content+len(l.closer), ""
			continue
		}
		start := bytes.TrimLeft(rest, " \t\r\n")
		if len(start) == 0 {
			return
		}
		if l.content > 0 { // the space after the closing tag
			l.content, l.answering = len(content)-len(start), true
			break
		}
		for _, opener := range []string{"<think>", "<thought>"} {
			if bytes.HasPrefix(start, []byte(opener)) {
				l.content, l.closer = len(content)-len(start)+len(opener), "</"+opener[1:]
			} else if bytes.HasPrefix([]byte(opener), start) {
				return
			}
		}
		l.answering = l.closer == ""
	}
	l.send(model.Text, content, &l.content)
}

// flush sends an answer that looked like the start of a tag to its end.
func (l *live) flush(content []byte) {
	if l.content == 0 && len(bytes.TrimSpace(content)) > 0 {
		l.send(model.Text, content, &l.content)
	}
}
