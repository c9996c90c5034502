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
var (
	MemoryRead   = Memory(MemoryScopes)[0]
	MemoryWrite  = Memory(MemoryScopes)[1]
	MemoryForget = Memory(MemoryScopes)[2]
)

// Memory returns the tools that read, write and forget, for an agent that has these scopes.
func Memory(scopes []string) []Spec {
	var names, meanings []string
	for _, name := range MemoryScopes {
		if slices.Contains(scopes, name) {
			names, meanings = append(names, `"`+name+`"`), append(meanings, name+": "+scopeMeanings[name])
		}
	}
	scope := `"scope":{"type":"string","enum":[` + strings.Join(names, ",") + `],"description":"` + strings.Join(meanings, ". ") + `"}`
	fact := `{"type":"object","properties":{` + scope + `,"fact":{"type":"string","pattern":"\\S"}},` +
		`"required":["scope","fact"],"additionalProperties":false}`
	return []Spec{{
		Name: "memory_read", ReadOnly: true, Resource: "{scope}",
		Description: "List all that you remember in a scope. The newest facts are in your context already.",
		Schema:      `{"type":"object","properties":{` + scope + `},"required":["scope"],"additionalProperties":false}`,
	}, {
		Name: "memory_write", Resource: "{scope}", Schema: fact,
		Description: "Remember a short fact for later conversations. Write it so that it stands alone.",
	}, {
		Name: "memory_forget", Resource: "{scope}", Schema: fact,
		Description: "Forget a fact. Give it word for word.",
	}}
}

// MemoryArgs are the arguments of the tools of memory.
type MemoryArgs struct{ Scope, Fact string }
