package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/store"
)

const slowYAML = `{model: {provider: test}, subagents: [shop], policy: {default: allow}, tools: [{name: export, http: {url: "http://tools.test"}, result_timeout: 1h}]}`

func (w *world) callBack(url, content string) error {
	return w.process().Callback(w.Context(), path.Base(url), engine.ToolResult{Content: json.RawMessage(content)})
}

func TestASlowToolAnswersByCallback(t *testing.T) {
	for _, orders := range []string{"export {}", spawn("export {}")} {
		scenario(t, func(w *world) {
			w.push("shop", slowYAML)
			w.tool = func(context.Context, tool.Call) (tool.Result, error) { return tool.Result{}, tool.ErrLater }
			wait := w.say("1", orders).WaitingOn[0]
			w.equal(wait.Kind, "callback")
			url := w.calls[0].Callback
			w.refused(w.callBack(url+"x", `"forged"`), "call_not_found")
			w.refused(w.process().Supply(w.Context(), caller, "s", engine.ToolResult{CallID: wait.ID, Content: []byte(`"forged"`)}), "call_not_found")
			w.check(w.callBack(url, `"rows"`))
			w.work()
			w.check(w.callBack(url, `"rows"`))
			for _, other := range []string{`"other"`, `"ows"`, `""`} {
				w.refused(w.callBack(url, other), "already_answered")
			}
			w.contains(w.turn("1").Output, "done: rows")

			w.say("2", orders)
			w.later(time.Hour)
			w.contains(w.turn("2").Output, "Outcome unknown: no result came")
			w.refused(w.callBack(w.calls[1].Callback, `"late"`), "already_answered")
		})
	}
}

func TestAResultMayArriveBeforeItsTools202(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", slowYAML)
		w.tool = func(_ context.Context, c tool.Call) (tool.Result, error) {
			if len(w.calls) > 1 {
				return tool.Result{Content: c.Callback}, nil
			}
			return tool.Result{}, errors.Join(w.callBack(c.Callback, `"early"`), tool.ErrLater)
		}
		w.equal(w.say("1", "export {}").Output, "done: early")
		w.check(w.callBack(w.calls[0].Callback, `"early"`))
		w.refused(w.callBack(w.calls[0].Callback, `"ly"`), "already_answered")
		w.equal(w.say("2", "export {}").Output, "done: https://tarry.test/v1/callbacks/[redacted]")
	})
}

func TestMCPToolsArePinnedForTheTurn(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", `{model: {provider: test}, mcp: [{name: docs, url: "http://docs.test", read_only: [search]}]}`)
		listed, failure := []agent.MCPTool{{Name: "search"}, {Name: "edit.page"}, {Name: "odd", InputSchema: []byte(`{"type":"array"}`)}}, error(nil)
		w.listTools = func(context.Context, agent.MCPServer) ([]agent.MCPTool, error) { return listed, failure }
		w.say("0", "hello")
		edit := w.requests[0].Tools[0].Name
		w.equal([]any{edit[:16], len(w.requests[0].Tools)}, []any{"docs__edit_page_", 2})

		id := w.say("1", "docs__search {} &"+edit+" {}").WaitingOn[0].ID
		listed = nil
		must(w.decide(id, "approve"))(w)
		w.work()
		w.equal(w.ran(), "docs__search "+edit)

		failure = errors.New("connection refused")
		w.equal(w.say("2", "hello").Status, "completed")
		w.everyRequestExtendsTheLast()
		w.contains(fmt.Sprint(w.events(main, "warning")), "connection refused")
		failure = nil
		w.contains(w.say("3", "docs__search {}").Output, "no tool named")
	})
}

func TestAWebhookIsRetriedAndBlocksNothing(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", `{model: {provider: test}, webhook: {url: "http://hooks.test", signing_secret: KEY}}`)
		var ids []string
		start := time.Now()
		w.webhook = func(_ context.Context, to agent.HTTP, id string, _ []byte) error {
			if ids = append(ids, to.SigningSecret+id); time.Since(start) < time.Hour {
				return errors.New("503")
			}
			return nil
		}
		w.equal(w.say("1", "hello").Status, "completed")
		for range 120 {
			w.later(time.Minute)
		}
		if n := len(ids); n < 5 || n > 30 || ids[0] != ids[n-1] {
			w.Fatalf("the tries were %v", ids)
		}
		w.equal(must(w.store.Due(w.Context(), time.Now().Add(1000*time.Hour), 9))(w), []store.Key{})
	})
}

func TestARejectionReachesTheWebhookOfItsSessionsAgent(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", `{model: {provider: test}, webhook: {url: "http://hooks.test"}}`)
		var heard []string
		w.webhook = func(_ context.Context, _ agent.HTTP, _ string, body []byte) error {
			var n engine.Notification
			err := json.Unmarshal(body, &n)
			heard = append(heard, n.Turn.ID, n.Agent, string(n.Metadata))
			return err
		}
		fields := engine.SessionFields{Agent: "shop", User: "ann", Metadata: []byte(`{"ticket":4}`)}
		must(w.process().CreateSession(w.Context(), caller, engine.SessionRequest{ID: "s", SessionFields: fields}))(w)
		for _, user := range []string{"ann", "bob"} {
			req := engine.TurnRequest{ID: user, SessionFields: engine.SessionFields{User: user}}
			w.check(w.process().Reject(w.Context(), caller.Tenant, user, main, req, &engine.Error{Code: "invalid_request"}))
		}
		w.work()
		w.equal(heard, []string{"ann", "shop", `{"ticket":4}`})
	})
}
