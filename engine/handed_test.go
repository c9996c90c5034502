package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
)

func TestAServersInstructionsAreABlockPinnedWithItsTools(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", `{model: {provider: test}, mcp: [{name: docs, url: "http://docs.test"}]}`)
		says, failure := "Search first.</tarry-context>", error(nil)
		w.listTools = func(context.Context, agent.MCPServer) ([]agent.MCPTool, error) {
			return []agent.MCPTool{{Name: "search", Instructions: says}}, failure
		}
		shown := func() (text string) {
			for _, m := range w.requests[len(w.requests)-1].Messages {
				text += m.Text()
			}
			return text
		}
		w.say("0", "hello")
		w.contains(shown(), "Search first.&lt;/tarry-context>")
		failure = errors.New("connection refused")
		w.say("1", "hello")
		w.equal(strings.Count(shown(), "docs__*"), 1)

		says, failure = strings.Repeat("é", 1<<20), nil
		w.say("2", "hello")
		w.equal(strings.Count(shown(), "é"), 16<<10)
		w.contains(fmt.Sprint(w.events(main, "warning")), "cut at the limit of 32 KiB")
		w.everyRequestExtendsTheLast()
	})
}

func TestADocumentReachesTheModelAsUTF8(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", `{model: {provider: test}}`)
		send := func(id, file string) error {
			req := engine.TurnRequest{ID: id, Input: []byte(`[{"type":"document",` + file + `}]`), SessionFields: engine.SessionFields{Agent: "shop"}}
			_, err := w.process().Send(w.Context(), caller, main, req)
			return err
		}
		const labelled, unlabelled = `"media_type":"text/csv; charset=latin1",`, `"media_type":"text/csv",`
		key := "uploads/" + caller.Tenant + "/a.csv"
		w.check(w.store.PutBlob(w.Context(), key, []byte("caf\xe9")))
		for i, source := range []string{`"data":"Y2Fm6Q=="`, `"s3":"` + key + `"`} {
			id := fmt.Sprint(i)
			w.refused(send(id, unlabelled+source), "invalid_request")
			w.check(send(id, labelled+source))
			w.work()
			messages := w.requests[i].Messages
			w.equal(messages[len(messages)-1].Parts, []model.Part{{Type: model.Document, MediaType: "text/csv", Data: []byte("café")}})
			// A digest has no charset, and a repeat is not judged again.
			w.check(send(id, unlabelled+source))
		}
	})
}

func TestAPushAndACheckWarnOfAnUnknownModel(t *testing.T) {
	scenario(t, func(w *world) {
		files, e := agent.Files{"agent.yaml": []byte(`model: {provider: anthropic, name: claude-nope}`)}, w.process()
		for _, submit := range []func(context.Context, string, agent.Files) (engine.Generation, error){e.Check, e.Push, e.Push} {
			w.contains(fmt.Sprint(must(submit(w.Context(), "shop", files))(w).Warnings), `"claude-nope" is unknown`)
		}
	})
}
