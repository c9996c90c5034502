package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarry-run/tarry/internal/server/apikey"
)

func (a *app) keys() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "keys",
		Short:   "Create, list and revoke API keys, straight on the store",
		Example: "  tarry keys create --scopes admin\n  tarry keys list --stack tarry",
	}
	cmd.AddCommand(a.createKey(), a.listKeys(), a.revokeKey())
	return onlyGroups(cmd)
}

func (a *app) createKey() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Create a key and print it; it cannot be shown again",
		Example: `  export TARRY_API_KEY=$(tarry keys create --tenant default --scopes admin)
  tarry keys create --tenant acme --scopes turns,approve --only-agents support --stack tarry`,
		Args: cobra.NoArgs,
	}
	tenant := cmd.Flags().String("tenant", "default", "whose sessions the key sees")
	scopes := cmd.Flags().StringSlice("scopes", nil, "any of read, turns, approve, admin and operate (required)")
	agents := cmd.Flags().StringSlice("only-agents", nil, "hide every other agent and its sessions")
	cobra.CheckErr(cmd.MarkFlagRequired("scopes"))

	return a.onKeys(cmd, func(ctx context.Context, keys *apikey.Keys, _ []string) error {
		grant := apikey.Grant{Tenant: *tenant}
		for _, scope := range *scopes {
			grant.Scopes = append(grant.Scopes, apikey.Scope(strings.ToLower(strings.TrimSpace(scope))))
		}
		for _, name := range *agents {
			grant.OnlyAgents = append(grant.OnlyAgents, strings.TrimSpace(name))
		}
		token, key, err := keys.Create(ctx, grant)
		if err != nil {
			return err
		}
		created := struct {
			Token string `json:"key"`
			apikey.Key
		}{token, key}
		return a.result(created, func() {
			a.notef("Created key %s for tenant %s. It cannot be shown again.", key.ID, key.Tenant)
			a.printf("%s", token)
		})
	})
}

func (a *app) listKeys() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List keys", Example: "  tarry keys list --stack tarry", Args: cobra.NoArgs}
	return a.onKeys(cmd, func(ctx context.Context, keys *apikey.Keys, _ []string) error {
		all, err := keys.List(ctx)
		if err != nil {
			return err
		}
		return table(a, all, "There are no keys.", "ID\tTENANT\tSCOPES\tONLY AGENTS\tCREATED\tREVOKED", func(k apikey.Key) []string {
			var scopes []string
			for _, scope := range k.Scopes {
				scopes = append(scopes, string(scope))
			}
			return []string{
				k.ID, k.Tenant, strings.Join(scopes, ","), strings.Join(k.OnlyAgents, ","), localTime(k.CreatedAt), localTime(k.RevokedAt),
			}
		})
	})
}

func (a *app) revokeKey() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke ID",
		Short:   "Revoke a key, given its id or the key itself",
		Example: "  tarry keys revoke k3v7q2m5x4ab --stack tarry",
		Args:    asUsed,
	}
	return a.onKeys(cmd, func(ctx context.Context, keys *apikey.Keys, args []string) error {
		key, err := keys.Revoke(ctx, args[0])
		if err != nil {
			return err
		}
		return a.result(key, func() { a.printf("Key %s is revoked.", key.ID) })
	})
}

// onKeys has cmd work on the keys of the store that its flags name.
func (a *app) onKeys(cmd *cobra.Command, run func(ctx context.Context, keys *apikey.Keys, args []string) error) *cobra.Command {
	where := a.placeFlags(cmd)
	where.create = cmd.Name() == "create"
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		s, done, err := where.store(ctx)
		if err != nil {
			return err
		}
		return errors.Join(run(ctx, apikey.New(s), args), done())
	})
	return cmd
}
