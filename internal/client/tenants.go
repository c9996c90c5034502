package client

import (
	"context"
	"net/http"

	"github.com/tarry-run/tarry/engine"
)

// Tenant returns what is set for a tenant.
func (c *Client) Tenant(ctx context.Context, id string) (engine.Tenant, error) {
	return call[engine.Tenant](ctx, c, http.MethodGet, "/v1/tenants/"+segment(id), nil)
}

// SetTenant replaces what is set for a tenant.
func (c *Client) SetTenant(ctx context.Context, id string, s engine.TenantSettings) (engine.Tenant, error) {
	return call[engine.Tenant](ctx, c, http.MethodPut, "/v1/tenants/"+segment(id), s)
}
