package builtin

import "encoding/json"

// The names of the tools that an agent with subagents has.
const (
	SpawnAgent   = "spawn_agent"
	WaitAgents   = "wait_agents"
	MessageAgent = "message_agent"
	CancelAgent  = "cancel_agent"
)

// Agents returns the tools for delegating to the named agents. They count as
// read-only because a read-only session's children are too.
func Agents(names []string) []Spec {
	enum, _ := json.Marshal(names) // strings always encode
	const id = `"id":{"type":"string","description":"The sub-agent's id"}`
	return []Spec{{
		Name: SpawnAgent, ReadOnly: true, Resource: "{agent}",
		Description: "Give a task to a sub-agent. It sees nothing of this conversation, so put all that it needs in the task. " +
			"The result is its answer, and several calls in one reply run side by side. With wait false the result is its id, at once.",
		Schema: `{"type":"object","properties":{"agent":{"type":"string","enum":` + string(enum) + `},` +
			`"task":{"type":"string","pattern":"\\S"},` +
			`"wait":{"type":"boolean","description":"Default true"},` +
			`"tools":{"type":"array","maxItems":512,"items":{"type":"string"},"description":"Limit it to these of its tools, with no skills and no sub-agents"},` +
			`"read_only":{"type":"boolean","description":"Limit it to tools that change nothing"}},` +
			`"required":["agent","task"],"additionalProperties":false}`,
	}, {
		Name: WaitAgents, ReadOnly: true,
		Description: "Wait for sub-agents, and get their answers.",
		Schema: `{"type":"object","properties":{` +
			`"ids":{"type":"array","items":{"type":"string"},"description":"Default: all whose answer you have not had"},` +
			`"mode":{"type":"string","enum":["all","any","first_error"],"description":"Until all have ended (default), any has, or all have or one has failed"}},` +
			`"additionalProperties":false}`,
	}, {
		Name: MessageAgent, ReadOnly: true,
		Description: "Send a sub-agent a further message. It remembers its earlier work. Get its answer with wait_agents.",
		Schema: `{"type":"object","properties":{` + id + `,"message":{"type":"string","pattern":"\\S"}},` +
			`"required":["id","message"],"additionalProperties":false}`,
	}, {
		Name: CancelAgent, ReadOnly: true,
		Description: "Stop a sub-agent and its own sub-agents. What it has already done is not undone.",
		Schema:      `{"type":"object","properties":{` + id + `},"required":["id"],"additionalProperties":false}`,
	}}
}

// SpawnArgs are the arguments of spawn_agent.
type SpawnArgs struct {
	Agent, Task string
	Wait        *bool
	Tools       *[]string
	ReadOnly    bool `json:"read_only"`
}

// WaitArgs are the arguments of wait_agents.
type WaitArgs struct {
	IDs  []string
	Mode string
}

// MessageArgs are the arguments of message_agent and cancel_agent.
type MessageArgs struct{ ID, Message string }

// AskUser waits for a person's answer.
var AskUser = Spec{
	Name: "ask_user", ReadOnly: true,
	Description: "Ask the user a question, and wait for the answer.",
	Schema: `{"type":"object","properties":{"question":{"type":"string","minLength":1},` +
		`"options":{"type":"array","maxItems":20,"items":{"type":"string"},"description":"Answers to suggest"}},` +
		`"required":["question"],"additionalProperties":false}`,
}
