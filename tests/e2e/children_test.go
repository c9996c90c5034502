package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
)

// treeAgent spawns itself: "down TASK" hands TASK to a child, and "fan" hands
// each of fans to a child of its own, in one step.
func treeAgent(fans ...string) string {
	spawn := func(task string) string {
		return fmt.Sprintf(`{tool: spawn_agent, input: {agent: %s, task: %q}}`, agentName, task)
	}
	scenes := `
    - {when: '^down (.*)', steps: [{call: ` + spawn("{{1}}") + `}]}
    - {when: '^pay (\d+)', steps: [{call: {tool: pay, input: {amount: "{{1 | number}}"}}}]}
    - {when: '^look (\d+)', steps: [{call: {tool: look, input: {amount: "{{1 | number}}"}}}]}
    - {when: '^ask', steps: [{call: {tool: ask_user, input: {question: "Which order?"}}}]}
    - {when: '^break', steps: [{say: "{{result.missing}}"}]}`
	if len(fans) > 0 {
		var spawns []string
		for _, task := range fans {
			spawns = append(spawns, spawn(task))
		}
		scenes += "\n    - {when: '^fan', steps: [{ignore_errors: true, calls: [" + strings.Join(spawns, ", ") + "]}, {say: done}]}"
	}
	return `
subagents: [support]
builtins: [ask_user]
tools:
  - {name: pay, http: {url: $TOOLS/pay}}
  - {name: look, http: {url: $TOOLS/look}, read_only: true, timeout: 10m}
model:
  provider: scripted
  script:` + scenes + "\n"
}

// numbered returns the tasks "VERB 0" to "VERB n-1".
func numbered(verb string, n int) (tasks []string) {
	for i := range n {
		tasks = append(tasks, fmt.Sprint(verb, " ", i))
	}
	return tasks
}

func (w *world) children(session string) []engine.Session {
	w.Helper()
	children, err := w.api.Children(w.ctx, session)
	w.ok(err)
	return children
}

func TestAnApprovalFourLevelsDownSurvivesSIGKILL(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(treeAgent())
		turn := w.send("s", "down down down down pay 5")
		a := w.pending("s", 1)[0]
		equal(w, "the path", a.Path, slices.Repeat([]string{agentName}, 5))
		w.restart()

		equal(w, "the approval", w.pending("s", 1)[0], a)
		w.ran("pay")
		w.decide(a, approve)
		equal(w, "answer", w.answer(turn), "pay: "+amount(5))
		w.ran("pay", amount(5))
		equal(w, "events", w.events("s", "approval."), []string{"approval.requested", "approval.resolved"})
		session := "s"
		for range 4 {
			session = w.children(session)[0].ID
			equal(w, "a descendant's turn", w.events(session, "turn."), []string{"turn.queued", "turn.started", "turn.completed"})
		}
		equal(w, "who asked", a.SessionID, session)
	}, asProcess, withLease(shortLease))
}

func TestSixtyFourChildrenWaitAndOneMoreIsRefused(t *testing.T) {
	scenario(t, func(w *world) {
		const limit = 64
		w.push(treeAgent(numbered("pay", limit+1)...))
		turn := w.send("s", "fan")
		w.eventually("the refused child to end", func() bool { return len(w.events("s", "child.completed")) == 1 })
		asked := w.pending("s", limit)
		w.ran("pay")
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(limit) {
			w.decide(asked[i], approve)
		}
		w.answer(turn)

		refused := 0
		for i, result := range w.said("s", "tool") {
			if strings.Contains(result, "limits.pending_approvals") {
				refused++
			} else {
				equal(w, "a result", result, "pay: "+amount(i))
			}
		}
		equal(w, "refused, paid and ended", []int{refused, len(w.tools.calls("pay")), len(w.events("s", "child.completed"))}, []int{1, limit, limit + 1})
		w.pending("s", 0)
	})
}

func TestManyChildrenFinishTogetherAndWakeTheirParent(t *testing.T) {
	scenario(t, func(w *world) {
		n := w.scale(200, 20)
		if *long {
			n = 200
		}
		w.push(treeAgent(numbered("look", n)...))
		release := w.tools.hold("look")
		w.send("s", "fan")
		// Every child has a worker of its own, as it would on Lambda.
		w.runEveryWake()
		w.awaitCalls("look", n)
		release()

		// Nothing reads the turn meanwhile, so only the children can move it.
		equal(w, "answer", w.notified("turn.completed").Turn.Output, "done")
		results := w.said("s", "tool")
		equal(w, "results, calls and children", []int{len(results), len(w.tools.calls("look")), len(w.children("s"))}, []int{n, n, n})
		for i, result := range results {
			equal(w, "a result", result, "look: "+amount(i))
		}
	}, byHand, withLease(patience))
}

func TestOneChildFailsWhileAnotherAsks(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(treeAgent("break", "pay 5"))
		turn := w.send("s", "fan")
		a := w.pending("s", 1)[0]
		w.eventually("the failure", func() bool { return len(w.events("s", "child.completed")) == 1 })
		w.decide(a, approve)
		w.answer(turn)
		results := w.said("s", "tool")
		w.contains(results[0], "failed", "result.missing")
		equal(w, "the other result", results[1], "pay: "+amount(5))
	})
}

func TestTheParentHearsOfAChildThatKillsEveryWorker(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("{model: {provider: fake}, subagents: [support]}")
		turn := w.send("s", "go")
		crashes := 0
		for !w.refresh(turn).Ended() {
			ctx, kill := context.WithCancel(w.ctx)
			w.model.answer(func(req model.Request) model.Message {
				switch last := req.Messages[len(req.Messages)-1]; {
				case last.Role == model.Tool:
					return says(last.Text())
				case last.Text() == "go":
					return calls(call("spawn_agent", `{"agent":"support","task":"crash"}`))
				}
				kill()
				<-w.ctx.Done()
				return says("too late")
			})
			if w.invokeRun(ctx); ctx.Err() != nil {
				crashes++
			}
			kill()
		}
		w.contains(w.answer(turn), "failed (step_crashed)")
		equal(w, "crashes", crashes, 5)
	}, byHand)
}

func TestAChildsQuestionIsAnsweredAtTheRoot(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(treeAgent())
		turn := w.send("s", "down ask")
		n := w.notified("input.requested")
		q := n.Request
		equal(w, "the question", []any{n.SessionID, q.Kind, len(q.Path), string(q.Input)}, []any{"s", "input", 2, `{"question":"Which order?"}`})
		equal(w, "what the turn waits on", w.await(turn, "waiting").WaitingOn[0].ID, q.ID)

		supply := func(text string) error {
			return w.api.Supply(w.ctx, "s", engine.ToolResult{CallID: q.ID, Content: json.RawMessage(encode(text))})
		}
		w.ok(supply("17"))
		w.ok(supply("17"))
		w.refused(supply("18"), http.StatusConflict)
		equal(w, "answer", w.answer(turn), "17")
		equal(w, "events", w.events("s", "input."), []string{"input.requested", "input.resolved"})
	})
}

func TestDeleteTakesTheWholeTree(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(treeAgent("down pay 1", "pay 2"))
		w.send("s", "fan")
		asked := w.pending("s", 2)
		w.refused(w.api.Do(w.ctx, http.MethodDelete, "/v1/sessions/"+asked[0].SessionID, nil, nil), http.StatusConflict)
		w.ok(w.api.Do(w.ctx, http.MethodDelete, "/v1/sessions/s", nil, nil))
		for _, a := range asked {
			_, err := w.api.Decide(w.ctx, a.ID, approve)
			w.refused(err, http.StatusNotFound)
		}
		w.eventually("every session to go", func() bool {
			sessions, err := w.api.Sessions(w.ctx)
			w.ok(err)
			return len(sessions) == 0
		})
		equal(w, "answer under the same id", w.ask("s", "hello"), "hello")
		equal(w, "children and approvals", len(w.children("s"))+len(w.approvals("", "")), 0)
		w.ran("pay")
	})
}

func TestReadingASkillLeavesThePrefixStanding(t *testing.T) {
	scenario(t, func(w *world) {
		_, err := w.api.Push(w.ctx, agentName, agent.Files{
			"agent.yaml":              []byte("model: {provider: fake}"),
			"skills/returns/SKILL.md": []byte("\ufeff---\r\ndescription: Use when: a parcel comes back\r\n---\r\nCheck the date."),
		})
		w.ok(err)
		w.model.play(calls(call("skills_read", `{"skill":"returns"}`)), says("done"))
		w.ask("s", "go")
		w.contains(strings.Join(texts(w.model.shown(model.User)), "\n"), "Use when: a parcel comes back")
		w.contains(w.model.shown(model.Tool)[0].Text(), "Check the date.")
		before, after := w.model.requests()[0], w.model.requests()[1]
		equal(w, "the start of the next request", []any{after.System, after.Tools, after.Messages[:len(before.Messages)]},
			[]any{before.System, before.Tools, before.Messages})
	})
}
