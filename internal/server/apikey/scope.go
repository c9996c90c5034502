package apikey

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tarry-run/tarry/engine"
)

// Scope is a class of requests that a key may make.
type Scope string

// The scopes. Each includes Read, and Admin includes them all.
const (
	Read    Scope = "read"
	Turns   Scope = "turns"
	Approve Scope = "approve"
	Admin   Scope = "admin"
)

// Valid reports whether s is one of the scopes.
func (s Scope) Valid() bool {
	return s == Read || s == Turns || s == Approve || s == Admin
}

// Grant is what the holder of a key may do.
type Grant struct {
	Tenant string  `json:"tenant"`
	Scopes []Scope `json:"scopes"`
	// OnlyAgents, if not empty, hides every other agent and its sessions.
	OnlyAgents []string `json:"only_agents,omitempty"`
}

// Allows reports whether g covers a request that needs the given scope.
func (g Grant) Allows(need Scope) bool {
	return slices.ContainsFunc(g.Scopes, func(have Scope) bool {
		return have == need || have == Admin || need == Read
	})
}

func (g Grant) check() error {
	const choices = "choose from read, turns, approve and admin"
	if err := engine.CheckID("tenant", g.Tenant); err != nil {
		return err
	}
	if len(g.Scopes) == 0 {
		return errors.New("scopes: a key needs at least one; " + choices)
	}
	for _, s := range g.Scopes {
		if !s.Valid() {
			return fmt.Errorf("scopes: %q is not a scope; %s", s, choices)
		}
	}
	for _, name := range g.OnlyAgents {
		if err := engine.CheckID("only-agents", name); err != nil {
			return err
		}
	}
	return nil
}
