package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarry-run/tarry/internal/store"
)

// Memory is what agents remember of one owner.
type Memory struct {
	// Scope is user, project or bot, and Owner the user, project or agent.
	Scope string `json:"scope"`
	Owner string `json:"owner"`
	// Facts are oldest first.
	Facts []string `json:"facts"`
}

// Memory returns what is remembered of a user, a project or an agent.
func (sv *services) Memory(ctx context.Context, c Caller, scope, owner string) (Memory, error) {
	key, err := ownerKey(c, scope, owner)
	if err != nil {
		return Memory{}, err
	}
	m, _, err := get[memory](ctx, sv.db, key)
	return Memory{Scope: scope, Owner: owner, Facts: append([]string{}, m.Facts...)}, err
}

// DeleteMemory forgets all that Memory would return. Memory outlives sessions,
// so deleting those leaves it.
func (sv *services) DeleteMemory(ctx context.Context, c Caller, scope, owner string) error {
	key, err := ownerKey(c, scope, owner)
	if err != nil {
		return err
	}
	return sv.db.remove(ctx, key, store.Any)
}

// ownerKey finds a memory for a caller. One that sees only some sessions is refused
// any memory that the others write to.
func ownerKey(c Caller, scope, owner string) (store.Key, error) {
	switch {
	case !slices.Contains(scopes, scope):
		return store.Key{}, errScope(scope)
	case owner == "":
		return store.Key{}, invalid("owner", "is required")
	case c.User != "" && (scope != "user" || owner != c.User),
		len(c.Agents) > 0 && (scope != "bot" || !slices.Contains(c.Agents, owner)):
		return store.Key{}, refuse(Forbidden, "forbidden", "this memory is shared with sessions that the caller may not see")
	}
	return memoryKey(c.Tenant, scope, owner), cmp.Or(CheckID("tenant", c.Tenant), checkText("owner", owner, maxMetadata))
}

func errScope(scope string) error {
	return invalid("scope", "%.40q is not bot, user or project", scope)
}
