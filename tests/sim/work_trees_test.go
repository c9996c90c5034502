package sim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tarry-run/tarry/engine/model"
)

const (
	spawnAgent, waitAgents, messageAgent, cancelAgent = "spawn_agent", "wait_agents", "message_agent", "cancel_agent"

	maxDepth          = 4
	childInstructions = "Help out"
	// descends is added to a task at each level, so the model knows its depth.
	descends = " / "
)

// Both sub-agents allow all their tools, so what stops a runner is an ancestor's rule.
const deputy, runner = "deputy", "runner"

// forest is how a seed's agents delegate. Its zero value means that they do not.
type forest struct {
	// pending is the root's limit.
	pending int
	// spawns is how many more the model will ask for, which bounds a seed's work.
	spawns int
}

func (f forest) grows() bool { return f.pending > 0 }

// growForest lets some seeds' agents delegate.
func growForest(w *world) {
	if a := &w.agent; w.chance(0.25) {
		a.forest = forest{pending: pick(w, 1, 2, 64), spawns: pick(w, 2, 4, 7)}
		a.tools += "\n  - {name: sign, client: true, result_timeout: 2m}"
		a.shared += "\nsubagents: [deputy, runner]"
		a.builtins, a.allowed = append(a.builtins, askUser), append(a.allowed, clientTool)
	}
}

// pushSubagents leaves the runner out of some seeds, so that spawning it fails.
func pushSubagents(w *world) {
	if !w.agent.forest.grows() {
		return
	}
	push := func(name, rules string) {
		w.push(name, w.agentFiles(childInstructions, fmt.Sprintf("\nlimits: {tokens: %d}\npolicy: {default: allow%s}", ampleTokens, rules)))
	}
	push(deputy, ", ask: [label], deny: [resize]")
	if w.agent.lacksRunner = w.chance(0.1); !w.agent.lacksRunner {
		push(runner, "")
	}
}

var childID = regexp.MustCompile(`sub_[0-9a-f]{24}`)

// delegate adds to a reply the calls that make and manage children. Like the
// rest of the model, it takes no notice of which tools it is offered.
func (w *world) delegate(conversation []model.Message, prompt string, call func(name, input string)) {
	f := &w.agent.forest
	var children []string
	for _, m := range conversation {
		if m.Role == model.Tool {
			children = append(children, childID.FindAllString(m.Text(), -1)...)
		}
	}
	task := func() string { return fmt.Sprint(prompt, descends, w.rng.Uint32()) }
	if len(children) > 0 && w.chance(0.7) {
		switch id := pick(w, children...); pick(w, waitAgents, messageAgent, cancelAgent) {
		case waitAgents:
			call(waitAgents, fmt.Sprintf(`{%s"mode":%q}`, pick(w, "", `"ids":["`+id+`"],`), pick(w, "all", "any", "first_error")))
		case messageAgent:
			call(messageAgent, fmt.Sprintf(`{"id":%q,"message":%q}`, id, task()))
		default:
			call(cancelAgent, fmt.Sprintf(`{"id":%q}`, id))
		}
		return
	}
	width := pick(w, 0, 1, 1, 2, 3)
	if strings.Contains(prompt, descends) {
		width = pick(w, 0, 1, 1)
	}
	for range min(width, f.spawns) {
		f.spawns--
		ceiling := pick(w, "", "", "", "", "", `,"read_only":true`, `,"tools":["look","mail","wipe","spawn_agent"]`)
		call(spawnAgent, fmt.Sprintf(`{"agent":%q,"task":%q,"wait":%t%s}`, pick(w, deputy, runner), task(), w.chance(0.6), ceiling))
	}
	if w.chance(0.2) {
		call(askUser, `{"question":"Which one?"}`)
	}
	if w.chance(0.2) {
		call(clientTool, fmt.Sprintf(`{"n":%d}`, w.rng.Uint32()))
	}
}

// isDelegation reports whether a tool is one that a strict child never has.
func isDelegation(name string) bool {
	return slices.Contains([]string{spawnAgent, waitAgents, messageAgent, cancelAgent}, name)
}
