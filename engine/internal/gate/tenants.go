package gate

import (
	"context"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/internal/store"
)

// maxRunning is the highest max_running. A gate's places are read together.
const maxRunning = 2000

// settings returns a tenant's record, as it was up to a second ago.
func (k *Keeper) settings(ctx context.Context, id string) (records.Tenant, error) {
	return k.tenants.get(id, func() (records.Tenant, error) {
		t, _, err := records.Get[records.Tenant](ctx, k.DB, records.TenantKey(id))
		return t, err
	})
}

// Tenant returns what is set for a tenant.
func (k *Keeper) Tenant(ctx context.Context, id string) (api.Tenant, error) {
	if err := check.ID("id", id); err != nil {
		return api.Tenant{}, err
	}
	t, _, err := records.Get[records.Tenant](ctx, k.DB, records.TenantKey(id))
	return api.Tenant{ID: id, TenantSettings: api.TenantSettings{MaxRunning: t.MaxRunning}}, err
}

// SetTenant replaces what is set for a tenant. Workers go by it within a second.
func (k *Keeper) SetTenant(ctx context.Context, id string, s api.TenantSettings) (api.Tenant, error) {
	if err := check.ID("id", id); err != nil {
		return api.Tenant{}, err
	}
	if s.MaxRunning < 0 || s.MaxRunning > maxRunning {
		return api.Tenant{}, check.Invalid("max_running", "%d is not from 1 to %d; leave it out for no limit", s.MaxRunning, maxRunning)
	}
	_, err := k.DB.Put(ctx, records.Write{Key: records.TenantKey(id), Value: records.Tenant{MaxRunning: s.MaxRunning}}, store.Any)
	k.tenants.forget()
	return api.Tenant{ID: id, TenantSettings: s}, err
}
