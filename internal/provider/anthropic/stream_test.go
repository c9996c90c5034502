package anthropic_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/model"
)

func event(kind, data string) string { return fmt.Sprintf("event: %s\ndata: %s\n\n", kind, data) }

// streamOf takes each block as its start and its deltas.
func streamOf(ending string, blocks ...[]string) string {
	var out strings.Builder
	for i, b := range blocks {
		out.WriteString(event("content_block_start", fmt.Sprintf(`{"index":%d,"content_block":%s}`, i, b[0])))
		for _, delta := range b[1:] {
			out.WriteString(event("content_block_delta", fmt.Sprintf(`{"index":%d,"delta":%s}`, i, delta)))
		}
	}
	return out.String() + event("message_delta", `{"delta":`+ending+`}`) + event("message_stop", "{}")
}

// playing returns a request to a server that always sends stream, and the
// bodies that it receives.
func playing(t *testing.T, stream string) (model.Request, chan []byte) {
	bodies := make(chan []byte, 2)
	return request(serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
		_, _ = io.WriteString(w, stream)
	})), bodies
}

func TestEveryKindOfBlockGoesBackInOrder(t *testing.T) {
	req, bodies := playing(t, streamOf(`{"stop_reason":"max_tokens"}`,
		[]string{`{"type":"thinking","thinking":""}`, `{"signature":"s1"}`},
		[]string{`{"type":"redacted_thinking","data":"opaque"}`},
		[]string{`{"type":"text","text":"It is"}`},
		[]string{`{"type":"text","text":""}`, `{"text":" "}`},
		[]string{`{"type":"text","text":""}`, `{"citation":{"n":1}}`, `{"text":"so."}`},
		[]string{`{"type":"tool_use","id":"old","name":"pay","input":{},"caller":{"type":"direct"}}`},
		[]string{`{"type":"novel","n":9007199254740993,"note":null}`, `{"type":"novel_delta","note":"a"}`, `{"note":"b"}`},
		[]string{`{"type":"server_tool_use","input":{}}`, `{"partial_json":"{\"q"}`},
		[]string{`{"type":"thinking","thinking":"Cut sh","signature":""}`},
	))
	m := complete(t, req).Message
	equal(t, m.Text(), "It is so.")
	equal(t, m.Calls, []model.Call{{ID: "old", Name: "pay", Input: "{}"}})
	m.Calls[0].ID = "new"
	req.Messages = append(req.Messages, m, model.Message{Role: model.Tool, CallID: "new"})
	complete(t, req)
	<-bodies
	equal(t, gjson.GetBytes(<-bodies, "messages.1.content").Raw, `[{"signature":"s1","thinking":"","type":"thinking"},`+
		`{"data":"opaque","type":"redacted_thinking"},{"text":"It is","type":"text"},{"citations":[{"n":1}],"text":"so.","type":"text"},`+
		`{"caller":{"type":"direct"},"id":"new","input":{},"name":"pay","type":"tool_use"},{"n":9007199254740993,"note":"ab","type":"novel"}]`)
}

func TestASilentRefusalGivesTheServicesReason(t *testing.T) {
	req, _ := playing(t, streamOf(`{"stop_reason":"refusal","stop_details":{"explanation":"Not this."}}`))
	equal(t, complete(t, req), model.Reply{Stop: model.Refused, Message: model.Message{Role: model.Assistant, Parts: model.TextParts("Not this.")}})
}

func TestABrokenStreamIsTransient(t *testing.T) {
	whole := streamOf(`{"stop_reason":"end_turn"}`, []string{`{"type":"text","text":"Hi."}`})
	for _, stream := range []string{
		"",
		strings.TrimSuffix(whole, event("message_stop", "{}")),
		streamOf(`{"stop_reason":null}`),
		event("content_block_delta", `{"index":3}`) + whole,
		event("content_block_start", `{"index":0,"content_block":null}`) + whole,
		event("message_start", `{"mess`) + whole,
	} {
		req, _ := playing(t, stream)
		wantFailure(t, req, model.Transient, "the model's reply was")
	}
}
