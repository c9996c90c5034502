package builtin

import (
	"slices"
	"strings"
)

// MemoryScopes are the scopes of memory, in the order that the model is offered them.
var MemoryScopes = []string{"bot", "user", "project"}

var scopeMeanings = map[string]string{
	"bot": "shared by everyone who talks to you", "user": "this user's alone", "project": "this project's",
}

// The tools of memory, with every scope.
var MemoryRead, MemoryWrite, MemoryForget = memoryTools(MemoryScopes)

// Memory returns the tools of memory for an agent that has only some scopes.
func Memory(scopes []string) []Spec {
	read, write, forget := memoryTools(scopes)
	return []Spec{read, write, forget}
}

func memoryTools(scopes []string) (read, write, forget Spec) {
	var names, meanings []string
	for _, name := range MemoryScopes {
		if slices.Contains(scopes, name) {
			names, meanings = append(names, `"`+name+`"`), append(meanings, name+": "+scopeMeanings[name])
		}
	}
	scope := `"scope":{"type":"string","enum":[` + strings.Join(names, ",") + `],"description":"` + strings.Join(meanings, ". ") + `"}`
	fact := `{"type":"object","properties":{` + scope + `,"fact":{"type":"string","pattern":"\\S"}},` +
		`"required":["scope","fact"],"additionalProperties":false}`
	read = Spec{
		Name: "memory_read", ReadOnly: true, Resource: "{scope}",
		Description: "List all that you remember in a scope. The newest facts are in your context already.",
		Schema:      `{"type":"object","properties":{` + scope + `},"required":["scope"],"additionalProperties":false}`,
	}
	write = Spec{
		Name: "memory_write", Resource: "{scope}", Schema: fact,
		Description: "Remember a short fact for later conversations. Write it so that it stands alone.",
	}
	forget = Spec{
		Name: "memory_forget", Resource: "{scope}", Schema: fact,
		Description: "Forget a fact. Give it word for word.",
	}
	return read, write, forget
}

// MemoryArgs are the arguments of the tools of memory.
type MemoryArgs struct{ Scope, Fact string }
