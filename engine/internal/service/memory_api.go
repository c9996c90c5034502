package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/internal/store"
)

// Memory returns what is remembered of a user, a project or an agent.
func (sv *Services) Memory(ctx context.Context, c api.Caller, scope, owner string) (api.Memory, error) {
	key, err := ownerKey(c, scope, owner)
	if err != nil {
		return api.Memory{}, err
	}
	list, err := factSet{sv.DB, key}.read(ctx)
	return api.Memory{Scope: scope, Owner: owner, Facts: list.texts()}, err
}

// DeleteMemory forgets all that Memory would return. Memory outlives sessions,
// so deleting those leaves it.
func (sv *Services) DeleteMemory(ctx context.Context, c api.Caller, scope, owner string) error {
	key, err := ownerKey(c, scope, owner)
	if err != nil {
		return err
	}
	return sv.DB.RemoveAll(ctx, key)
}

// ownerKey finds a memory for a caller. One that sees only some sessions is refused
// any memory that the others write to.
func ownerKey(c api.Caller, scope, owner string) (store.Key, error) {
	switch {
	case !slices.Contains(scopes, scope):
		return store.Key{}, errScope(scope)
	case owner == "":
		return store.Key{}, check.Invalid("owner", "is required")
	case c.User != "" && (scope != "user" || owner != c.User),
		len(c.Agents) > 0 && (scope != "bot" || !slices.Contains(c.Agents, owner)):
		return store.Key{}, check.Refuse(api.Forbidden, api.CodeForbidden, "this memory is shared with sessions that the caller may not see")
	}
	return records.MemoryKey(c.Tenant, scope, owner), cmp.Or(check.ID("tenant", c.Tenant), check.Text("owner", owner, check.MaxMetadata))
}

func errScope(scope string) error {
	return check.Invalid("scope", "%.40q is not bot, user or project", scope)
}
