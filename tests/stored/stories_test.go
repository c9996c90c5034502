package stored

import (
	"fmt"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/queue"
)

const tools = `
subagents: [shop]
builtins: [memory, workspace, schedule, notify, tasks, ask_user]
tools:
  - {name: pay, go: true, permission: {type: payment, resource: till}}
  - {name: wire, go: true}
  - {name: charge, go: true, idempotent: true}
  - {name: pick, client: true}
  - {name: export, http: {url: "http://tools.test"}}
policy: {default: allow, ask: [pay]}
`

const scripted = tools + `
model:
  provider: scripted
  script:
    - {when: '^down (.*)', steps: [{call: {tool: spawn_agent, input: {agent: shop, task: "{{1}}"}}}]}
    - {when: '^pay (.*)', steps: [{call: {tool: pay, input: {order: "{{1}}"}}, on_error: not paid}]}
    - {when: '^wire (.*)', steps: [{call: {tool: wire, input: {order: "{{1}}"}}, on_error: not sure}]}
    - {when: '^charge (.*)', steps: [{call: {tool: charge, input: {order: "{{1}}"}}}]}
    - {when: '^job (.*)', steps: [{call: {tool: job, input: {order: "{{1}}"}}}]}
    - {when: '^pick (.*)', steps: [{call: {tool: pick, input: {order: "{{1}}"}}}]}
    - {when: '^export (.*)', steps: [{call: {tool: export, input: {order: "{{1}}"}}}]}
    - {when: '^save (.*)', steps: [{call: {tool: workspace_write, input: {path: long.txt, content: "{{1}}"}}}, {say: saved}]}
    - {when: '^load', steps: [{call: {tool: workspace_read, input: {path: long.txt, offset: 69900}}}]}
    - {when: '^ask', steps: [{call: {tool: ask_user, input: {question: "Which size?"}}}]}
    - when: '^keep'
      steps:
        - call: {tool: memory_write, input: {scope: bot, fact: sells tea}}
        - call: {tool: memory_write, input: {scope: user, fact: likes tea}}
        - call: {tool: workspace_write, input: {path: notes.txt, content: order 17}}
        - call: {tool: schedule, input: {action: create, name: once, schedule: in 90m, prompt: recall}}
        - call: {tool: schedule, input: {action: create, name: weekly, schedule: "@weekly", prompt: report}}
        - call: {tool: schedule, input: {action: pause, name: weekly}}
        - call: {tool: tasks, input: {tasks: [{title: order more}]}}
        - call: {tool: notify, input: {title: kept, body: all of it}}
        - say: kept
    - {when: '^recall', steps: [{calls: [{tool: memory_read, input: {scope: user}}, {tool: workspace_read, input: {path: notes.txt}}]}]}
    - say: fine
`

var agents = map[string]string{
	"shop":     scripted,
	"moody":    tools + "model: {provider: moody}\nlimits: {tokens: 1000000}",
	"packaged": scripted + "packages: {p: {grants: [tools, model]}}",
	"brief":    scripted + "retention: 30d",
	"hasty":    strings.Replace(scripted, "ask: [pay]", "ask: [pay], approval_timeout: 1s", 1),
	"linked": scripted + `webhook: {url: "http://hooks.test"}
mcp: [{name: docs, url: "http://docs.test"}, {name: wiki, url: "http://wiki.test"}]`,
}

// story leaves a session in some state. Each has queues of its own, so what it
// leaves in them stays.
type story struct {
	session, agent string
	play           func(*stage)
}

var stories = []story{
	// These two sweep, so they come before any other has a timer.
	{"timer-fired", "moody", func(s *stage) {
		s.outage = true
		s.say("busy")
		time.Sleep(10 * time.Minute)
		ok(s, s.engine.Sweep(s.ctx))
	}},
	{"wake-returned", "shop", func(s *stage) {
		s.send("wire returned")
		s.buryWake()
		ok(s, s.engine.Sweep(s.ctx))
	}},

	// Turns that have ended.
	{"services", "shop", func(s *stage) { s.say("keep") }},
	{"compacted", "moody", func(s *stage) {
		s.say(strings.Repeat("Some history. ", 3000))
		s.say("overflow")
		s.say("reject")
	}},
	{"cancelled", "shop", func(s *stage) {
		s.say("pay cancelled")
		must(s.engine.Cancel(s.ctx, admin, s.ref, "1"))(s)
		s.serve(s.ctx)
	}},
	{"spilled", "moody", func(s *stage) { s.say(noise()) }},
	{"packaged", "packaged", func(s *stage) { s.say("jbo packaged") }},
	{"retained", "brief", func(s *stage) { s.say("hello") }},
	{"merged", "shop", func(s *stage) {
		s.fork()
		must(s.engine.Merge(s.ctx, admin, s.ref, "main"))(s)
		s.serve(s.ctx)
	}},
	{"deleted", "shop", func(s *stage) {
		s.fork()
		ok(s, s.engine.DeleteSession(s.ctx, admin, s.ref.Session))
		s.serve(s.ctx)
	}},

	// Turns that wait.
	{"approval", "shop", func(s *stage) {
		s.say("pay first")
		s.say("wire behind")
	}},
	{"steered", "shop", func(s *stage) {
		s.say("pay steered")
		s.request(engine.TurnRequest{WhenBusy: "steer"}, "ask")
		s.approve(engine.Decision{})
		s.serve(s.ctx)
	}},
	{"file", "shop", func(s *stage) {
		s.say("save " + strings.Repeat("0123456789", 7000))
		s.say("ask")
		s.say("load")
	}},
	{"overdue", "hasty", func(s *stage) { s.say("pay " + strings.Repeat("too late ", 100)) }},
	{"client", "shop", func(s *stage) { s.say("pick one") }},
	{"callback", "shop", func(s *stage) { s.say("export all") }},
	{"tree", "shop", func(s *stage) {
		s.say("down pay settled")
		s.approve(engine.Decision{})
		s.serve(s.ctx)
		s.say("down down pay deep")
	}},
	{"forked", "shop", func(s *stage) {
		s.fork()
		s.say("pay forked")
	}},
	{"busy", "moody", func(s *stage) {
		s.outage = true
		s.say("busy")
	}},
	{"starved", "moody", func(s *stage) { s.say("starve") }},
	{"supplied", "packaged", func(s *stage) {
		s.say("export checked")
		s.callBack(s.ref.Session)
	}},

	// Workers that died in the middle of an action.
	{"paying", "shop", func(s *stage) { s.dieMidway(engine.TurnRequest{}, "wire unknown") }},
	{"charging", "shop", func(s *stage) { s.dieMidway(engine.TurnRequest{}, "charge again") }},
	{"nested", "packaged", func(s *stage) { s.dieMidway(engine.TurnRequest{}, "job nested") }},
	{"streaming", "moody", func(s *stage) { s.dieMidway(engine.TurnRequest{Stream: true}, "stream") }},

	// Workers that died between a commit and its effect.
	{"announce", "shop", func(s *stage) { s.sayAndDieAfter("turn_ended", "wire announced") }},
	{"publish", "shop", func(s *stage) { s.sayAndDieAfter("asked", "pay published") }},
	{"assign", "shop", func(s *stage) { s.sayAndDieAfter("assigned", "down wire assigned") }},
	{"retain", "brief", func(s *stage) { s.sayAndDieAfter("retained", "hello") }},
	{"wake-at", "moody", func(s *stage) {
		s.outage = true
		s.sayAndDieAfter("step_deferred", "busy")
	}},
	{"intercept", "shop", func(s *stage) {
		s.say("pay remembered")
		s.approve(engine.Decision{Remember: true})
		s.serve(s.ctx)
		s.sayAndDieAfter("intercepted", "down pay intercepted")
	}},
	{"recall", "shop", func(s *stage) {
		s.say("down export recalled")
		s.dieAfter("recalled", func() { _, _ = s.engine.Cancel(s.ctx, admin, s.ref, "1") })
		s.snapshot()
	}},
	{"merge", "shop", func(s *stage) {
		s.fork()
		s.dieAfter("merged", func() { _, _ = s.engine.Merge(s.ctx, admin, s.ref, "main") })
	}},
	{"erase", "shop", func(s *stage) {
		s.say("down export erased")
		ok(s, s.engine.DeleteSession(s.ctx, admin, s.ref.Session))
	}},

	// Notifications that are left for the sweep.
	{"parked", "linked", func(s *stage) {
		s.outage = true
		s.withoutNotifications(func() { s.say("hello") })
	}},
	{"rejected", "late", func(s *stage) {
		s.enqueueTurn("wire redriven")
		s.withoutNotifications(func() { s.serve(s.ctx) })
		s.push("late", scripted)
	}},

	// Messages that nothing has taken.
	{"queued-turn", "shop", func(s *stage) { s.enqueueTurn("wire queued") }},
	{"queued-decision", "shop", func(s *stage) {
		s.say("pay decided")
		s.enqueueDecision(s.pending(), "maybe")
		s.serve(s.ctx)
		s.enqueueDecision(s.pending(), "approve")
	}},
	{"wake-dead", "shop", func(s *stage) {
		s.send("wire revived")
		s.buryWake()
	}},
	{"nudged", "shop", func(s *stage) {
		s.send("wire nudged")
		time.Sleep(time.Minute)
		must(s.engine.Turn(s.ctx, admin, s.ref, "1", 0))(s)
	}},
}

func (s *stage) enqueueTurn(input string) {
	body := fmt.Sprintf(`{"id":"1","session_id":%q,"agent":%q,"input":%q}`, s.ref.Session, s.agent, input)
	ok(s, s.queues.Turns.Send(s.ctx, queue.Message{Body: body, Group: s.ref.Session}))
}

func (s *stage) enqueueDecision(id, decision string) {
	body := fmt.Sprintf(`{"approval_id":%q,"decision":%q,"decided_by":"queue"}`, id, decision)
	ok(s, s.queues.Approvals.Send(s.ctx, queue.Message{Body: body}))
}
