package e2e_test

import (
	"bufio"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
)

// typist is a model that streams each piece that it is handed.
type typist chan string

// Pieces that end an attempt.
const fullStop, breakOff = "<stop>", "<break>"

func (pieces typist) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	for text := ""; ; {
		select {
		case <-ctx.Done():
			return model.Reply{}, ctx.Err()
		case piece := <-pieces:
			switch piece {
			case fullStop:
				return model.Reply{Message: says(text), Stop: model.Finished}, nil
			case breakOff:
				return model.Reply{}, errors.New("the connection broke")
			}
			text += piece
			req.Stream(model.Part{Type: model.Text, Text: piece})
		}
	}
}

// startTyping sends a streaming turn to a typist, which it returns.
func (w *world) startTyping(session string) (typist, engine.Turn) {
	pieces := make(typist, 8)
	withEngine(engine.WithProvider("typist", pieces))(w)
	w.restart()
	w.push(`model: {provider: typist, name: test}`)
	req := turnRequest("", "Count")
	req.Stream = true
	turn, err := w.api.Send(w.ctx, session, req)
	w.ok(err)
	return pieces, turn
}

// serve gives the API an address, for clients other than the project's own.
func (w *world) serve() string {
	server := httptest.NewServer(w.stack.Handler())
	w.Cleanup(server.Close)
	return server.URL
}

// follower reads a session's events as EventSource does, and keeps what a page would.
type follower struct {
	*world
	session, lastID string
	text            string
	seqs            []uint64
}

// until connects, reads up to an event of the given type, and drops the connection.
func (f *follower) until(kind string) {
	f.Helper()
	req, err := http.NewRequestWithContext(f.ctx, http.MethodGet, f.serve()+"/v1/sessions/"+f.session+"/events?after=0", nil)
	f.ok(err)
	req.Header = http.Header{"Accept": {"text/event-stream"}, "Last-Event-Id": {f.lastID}}
	resp, err := http.DefaultClient.Do(req)
	f.ok(err)
	defer resp.Body.Close()
	equal(f.world, "the Content-Type", resp.Header.Get("Content-Type"), "text/event-stream")

	fields := map[string]string{}
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		name, value, _ := strings.Cut(lines.Text(), ": ")
		if fields[name] = value; lines.Text() != "" || fields["data"] == "" {
			continue
		}
		event := decode[engine.Event](f.world, fields["data"])
		equal(f.world, "the event's name", fields["event"], event.Type)
		switch f.lastID = fields["id"]; event.Type {
		case "text.delta":
			f.text += event.Text
		case "delta.reset":
			f.text = ""
		default:
			f.seqs = append(f.seqs, event.Seq)
		}
		if clear(fields); event.Type == kind {
			return
		}
	}
	f.Fatalf("the stream ended with no %s", kind)
}

// sawAll checks that the follower got the answer, and every event once.
func (f *follower) sawAll(turn engine.Turn, answer string) {
	f.Helper()
	equal(f.world, "the streamed text", f.text, answer)
	equal(f.world, "the answer", f.answer(turn), answer)
	events, err := f.api.Events(f.ctx, f.session, 0)
	f.ok(err)
	var want []uint64
	for _, e := range events {
		want = append(want, e.Seq)
	}
	equal(f.world, "the streamed events", f.seqs, want)
}

func TestADroppedStreamResumesWithNoGapOrRepeat(t *testing.T) {
	scenario(t, func(w *world) {
		pieces, turn := w.startTyping("s")
		f := &follower{world: w, session: "s"}
		f.until("turn.queued")
		f.until("step.started")
		for _, piece := range []string{"one\n\n", "data: two\r\n", "three"} {
			pieces <- piece
			f.until("text.delta") // the reply is not over, so this was not buffered
		}
		pieces <- " four"
		pieces <- fullStop
		w.await(turn, "completed") // with nobody connected
		f.until("turn.completed")
		f.sawAll(turn, "one\n\ndata: two\r\nthree four")
	})
}

func TestARetriedStepTellsTheClientToDropItsText(t *testing.T) {
	scenario(t, func(w *world) {
		pieces, turn := w.startTyping("s")
		f := &follower{world: w, session: "s"}
		for _, fail := range []func(){func() { pieces <- breakOff }, w.restart} {
			pieces <- "wrong"
			f.until("text.delta")
			equal(w, "the text so far", f.text, "wrong")
			fail()
			f.until("delta.reset")
		}
		pieces <- "right"
		pieces <- fullStop
		f.until("turn.completed")
		f.sawAll(turn, "right")
	})
}
