package strict_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/providertest"
	"github.com/tarry-run/tarry/internal/provider/strict"
)

var seeds = flag.Uint64("seeds", 14, "how many hostile conversations to hold")

var (
	texts = []string{"Hello.", "", " \n", "a\x00b", "\xff\xed\xa0\x80", `\ud800`, "語🙂", "\x00", strings.Repeat("long ", 400)}
	ids   = []string{"call", "functions.pay:", "語", strings.Repeat("x", 200)}
	names = []string{"t0", "t1", "no such.tool", "", "a\x00", strings.Repeat("n", 128)}
	args  = []string{`{}`, `{"z":1,"a":2}`, `{"a":"\ud83d"}`, `{"\uDC00":"\u0000"}`, `{"a":"\\ud800\ud83d\ude42\ud83d"}`, "{\"a\":\"\xff\"}"}

	answerSchemas = []string{
		"", closed, `{"type":"object"}`, `{"type":"array"}`, `true`,
		`{"type":"object","properties":{"a":{"type":"string"}},"additionalProperties":false}`,
		`{"type":"object","properties":{"a":{"oneOf":[{"type":"null"}]}},"required":["a"],"additionalProperties":false}`,
	}
	contents = [][]byte{
		picture(1), picture(2001), picture(8001), []byte("GIF89a\x01\x00\x01\x00\x00\x00\x00"),
		[]byte("%PDF-1.7\n"), []byte("a,b"), []byte("a\x00b"), []byte(" "), {0xff, 0xfe, 0}, nil,
	}
	labels = []string{"image/png", "IMAGE/JPEG", "image/heic", "application/pdf", "text/csv; charset=utf-8", "application/zip", ""}
)

func picture(width int) []byte {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 1))) // a buffer takes all
	return data.Bytes()
}

// hostile makes what users, tools and models can put in a request.
type hostile struct {
	*rand.Rand
	calls int
}

func pick[T any](h *hostile, from []T) T { return from[h.IntN(len(from))] }

func (h *hostile) schema(depth int) string {
	if depth == 0 {
		return pick(h, []string{
			`"type":"object"`, `"type":["object","null"]`, `"title":"\ud800"`, `"$ref":"#/$defs/loop"`, `"$ref":"#"`,
			`"properties":{"z":{"type":"string"},"a":{"$ref":"#/$defs/loop"}},"required":["z"]`,
			`"type":"object","properties":{"z":{"type":"integer"},"$filter[a b]":{}}`,
			`"type":"object","not":{"required":["a"]}`, `"enum":[{}]`,
			`"anyOf":[{"properties":{"a":{},"b":{"$ref":"#/anyOf/0/properties/a"}}}]`,
		})
	}
	inner := func() string { return strings.ReplaceAll(h.schema(h.IntN(depth)), "#/anyOf/0/properties/a", "#") }
	return fmt.Sprintf(`%q:[{%s},{%s},true]`, pick(h, []string{"anyOf", "oneOf", "allOf"}), inner(), inner())
}

func (h *hostile) tools() (tools []model.ToolSpec) {
	for i := range h.IntN(4) {
		schema := `{` + h.schema(h.IntN(3)) + `,"$defs":{"loop":{"allOf":[{"$ref":"#/$defs/loop"}],"properties":{"q":{}}}}}`
		tools = append(tools, model.ToolSpec{Name: fmt.Sprint("t", i), Description: pick(h, texts), InputSchema: json.RawMessage(schema)})
	}
	return tools
}

func (h *hostile) parts() (parts []model.Part) {
	for range h.IntN(3) {
		file := model.Part{Type: pick(h, []model.PartType{model.Image, model.Document}), MediaType: pick(h, labels), Data: pick(h, contents)}
		switch n := h.IntN(12); {
		case n < 6:
			parts = append(parts, model.TextParts(pick(h, texts))...)
		case n < 10:
			parts = append(parts, file)
		default:
			parts = append(parts, slices.Repeat([]model.Part{file}, pick(h, []int{6, 21, 101}))...)
		}
	}
	return parts
}

// answer gives m calls as the engine would have mended them, and their results.
func (h *hostile) answer(m model.Message) []model.Message {
	var results []model.Message
	for i := range m.Calls {
		h.calls++
		c := model.Call{ID: fmt.Sprint(pick(h, ids), h.calls), Name: pick(h, names), Input: pick(h, args)}
		m.Calls[i] = c
		results = append(results, model.Message{Role: model.Tool, CallID: c.ID, Name: c.Name, Parts: h.parts(), IsError: h.IntN(3) == 0})
	}
	return append([]model.Message{m}, results...)
}

// Each conversation falls back twice in its middle. The servers fail the test
// for any request that they refuse.
func TestNoRequestIsRefusedAndEachExtendsTheLast(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := &hostile{Rand: rand.New(rand.NewPCG(seed, 0))}
			req := model.Request{
				APIKey: providertest.Key, CacheKey: "k", System: pick(h, texts), Tools: h.tools(), OutputSchema: []byte(pick(h, answerSchemas)),
				Messages: []model.Message{{Role: model.User, Parts: h.parts()}},
			}
			for _, m := range []strict.Model{strict.Models[seed%uint64(len(strict.Models))], pick(h, strict.Models), pick(h, strict.Models)} {
				for i := range req.Messages {
					req.Messages[i].Native = nil
				}
				req = h.converse(t, m, req)
			}
		})
	}
}

func (h *hostile) converse(t *testing.T, m strict.Model, req model.Request) model.Request {
	server := providertest.NewServer(t, m.Wire)
	req.Model = m.Config(server.URL)
	var before []string
	for step := range 5 {
		server.Add(providertest.Step{
			Reasoning: pick(h, []string{"", "Hm."}), Text: pick(h, []string{"", "\n", "So."}),
			Calls: []model.Call{{ID: "a", Name: "t0", Input: "{}"}, {ID: "b", Name: "t1", Input: "{}"}}[:h.IntN(min(3, 1+len(req.Tools)))],
		})
		reply, err := m.Complete(t.Context(), req)
		if err != nil {
			t.Fatalf("%s, step %d: %v", m.Name, step, err)
		}
		units := server.Prompts()[step].Units
		if diff := cmp.Diff(before, units[:min(len(before), len(units))]); step > 0 && diff != "" {
			t.Fatalf("%s, step %d, does not extend the last:\n%s", m.Name, step, diff)
		}
		before = units
		req.Messages = append(req.Messages, h.answer(reply.Message)...)
		if len(reply.Message.Calls) == 0 && reply.Stop != model.Paused || h.IntN(2) == 0 {
			req.Messages = append(req.Messages, model.Message{Role: model.User, Parts: h.parts()})
		}
	}
	return req
}

func TestLargeFilesAreReplacedByNotes(t *testing.T) {
	padded := func(start []byte, size int) []byte { return append(slices.Clone(start), make([]byte, size)...) }
	req := model.Request{Messages: []model.Message{{Role: model.User, Parts: []model.Part{
		{Type: model.Image, MediaType: "image/png", Data: padded(picture(1), 21<<20)},
		{Type: model.Document, MediaType: "application/pdf", Data: padded([]byte("%PDF-1.7"), 40<<20)},
	}}}}
	for _, m := range strict.Models {
		if err := m.Check(t.Context(), req); err != nil {
			t.Errorf("%s: %v", m.Name, err)
		}
	}
}
