package builtin

const path = `"path":{"type":"string","description":"Such as notes/plan.md"}`

// The tools of the workspace.
var (
	WorkspaceList = Spec{
		Name: "workspace_list", ReadOnly: true,
		Description: "List this conversation's files.",
		Schema: `{"type":"object","properties":{"prefix":{"type":"string"},` +
			`"cursor":{"type":"string","description":"From the page before"}},"additionalProperties":false}`,
	}
	WorkspaceRead = Spec{
		Name: "workspace_read", ReadOnly: true, Resource: "{path}",
		Description: "Read one of this conversation's files, and learn its generation.",
		Schema:      `{"type":"object","properties":{` + path + `,` + offset + `},"required":["path"],"additionalProperties":false}`,
	}
	WorkspaceWrite = Spec{
		Name: "workspace_write", Resource: "{path}",
		Description: "Create a file, or replace all of one. Files last as long as this conversation.",
		Schema: `{"type":"object","properties":{` + path + `,"content":{"type":"string"},` +
			`"generation":{"type":["string","null"],"description":"The generation to replace. Leave it out for a new file"}},` +
			`"required":["path","content"],"additionalProperties":false}`,
	}
	WorkspaceDelete = Spec{
		Name: "workspace_delete", Resource: "{path}",
		Description: "Delete a file.",
		Schema: `{"type":"object","properties":{` + path + `,"generation":{"type":"string","description":"Its current generation"}},` +
			`"required":["path","generation"],"additionalProperties":false}`,
	}
)

// WorkspaceArgs are the arguments of the tools of the workspace.
type WorkspaceArgs struct {
	Path, Content, Generation, Prefix, Cursor string
	Offset                                    float64
}

// The tools of schedules.
var (
	Schedule = Spec{
		Name: "schedule", Resource: "{action}/{name}",
		Description: "Create, pause, resume or delete a schedule. Each time one comes due, its prompt is sent to you as a message in this conversation.",
		Schema: `{"type":"object","properties":{"action":{"type":"string","enum":["create","pause","resume","delete"]},` +
			`"name":{"type":"string","description":"Up to 64 letters, digits and . _ : -"},` +
			`"prompt":{"type":"string","description":"For create. What you are to do then"},` +
			`"schedule":{"type":"string","description":"For create. Five cron fields (0 9 * * MON-FRI), one time (2030-01-31T09:00) or a delay (in 90m)"},` +
			`"timezone":{"type":"string","description":"For create. Such as Europe/Paris. Default: UTC"}},` +
			`"required":["action","name"],"additionalProperties":false}`,
	}
	ScheduleList = Spec{
		Name: "schedule_list", ReadOnly: true,
		Description: "List this conversation's schedules, and learn what time it is.",
		Schema:      `{"type":"object","properties":{},"additionalProperties":false}`,
	}
)

// ScheduleArgs are the arguments of Schedule.
type ScheduleArgs struct {
	Action   string `json:"action"`
	Name     string `json:"name"`
	Prompt   string `json:"prompt"`
	Schedule string `json:"schedule"`
	Timezone string `json:"timezone"`
}

// Notify tells the application something in the middle of a turn.
var Notify = Spec{
	Name:        "notify",
	Description: "Send a notification, for something that should be seen even if nobody is reading this conversation. There is no reply.",
	Schema: `{"type":"object","properties":{"title":{"type":"string","pattern":"\\S","description":"One line"},"body":{"type":"string"}},` +
		`"required":["title"],"additionalProperties":false}`,
}

// NotifyArgs are the arguments of Notify.
type NotifyArgs struct{ Title, Body string }
