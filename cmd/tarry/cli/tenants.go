package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarry-run/tarry/internal/client"
)

func (a *app) tenants() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tenants TENANT",
		Short:   "Show or change a tenant's limits, with a key that has the operate scope",
		Example: "  tarry tenants acme\n  tarry tenants acme --max-running 20",
		Args:    asUsed,
	}
	maxRunning := cmd.Flags().Int("max-running", 0, "how many of its turns may hold a worker at once; 0 lifts the limit")
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		tenant, err := c.Tenant(ctx, args[0])
		if err == nil && cmd.Flags().Changed("max-running") {
			tenant.MaxRunning = *maxRunning
			tenant, err = c.SetTenant(ctx, tenant.ID, tenant.TenantSettings)
		}
		if err != nil {
			return err
		}
		return a.result(tenant, func() {
			if tenant.MaxRunning == 0 {
				a.printf("Tenant %s has no limit of its own.", tenant.ID)
			} else {
				a.printf("Tenant %s may run %d at once.", tenant.ID, tenant.MaxRunning)
			}
		})
	})
}

// capacity says what a turn at a gate is waiting for.
func capacity(gate string) string {
	switch kind, _, _ := strings.Cut(gate, ":"); kind {
	case "model":
		return "a place under its model's max_concurrency"
	case "tenant":
		return "a place under its tenant's max_running"
	}
	return "a worker"
}
