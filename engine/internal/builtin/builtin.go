// Package builtin declares the tools that the engine supplies, with their
// arguments. What they do is the kernel's business, or the worker's.
package builtin

// Spec declares a built-in tool.
type Spec struct {
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments.
	Schema string
	// ReadOnly means that the tool changes nothing outside its own session.
	ReadOnly bool
}

// Groups holds the tools that each name under builtins in agent.yaml stands for.
var Groups = map[string][]Spec{
	"tasks": {Tasks},
}
