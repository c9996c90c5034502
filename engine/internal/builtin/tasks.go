package builtin

import (
	"fmt"
	"strings"
)

// Tasks keeps the model's task list, which it is shown as context.
var Tasks = Spec{
	Name: "tasks", ReadOnly: true,
	Description: "Replace your task list. Use it to plan work of several steps and to tick steps off. " +
		"The list stays in your context until you replace it; an empty list clears it.",
	Schema: `{"type":"object","properties":{"tasks":{"type":"array","maxItems":100,"items":{"type":"object","properties":{` +
		`"title":{"type":"string","minLength":1,"maxLength":500},` +
		`"status":{"type":"string","enum":["pending","in_progress","completed"]}},` +
		`"required":["title"],"additionalProperties":false}}},"required":["tasks"],"additionalProperties":false}`,
}

// TasksArgs are the arguments of Tasks.
type TasksArgs struct {
	Tasks []struct{ Title, Status string }
}

// Render writes the list one task a line.
func (a TasksArgs) Render() string {
	var lines []string
	for _, t := range a.Tasks {
		if t.Status == "" {
			t.Status = "pending"
		}
		lines = append(lines, fmt.Sprintf("- [%s] %s", t.Status, strings.Join(strings.Fields(t.Title), " ")))
	}
	return strings.Join(lines, "\n")
}
