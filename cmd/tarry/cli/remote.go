package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarry-run/tarry/internal/client"
)

const (
	defaultAddr = "127.0.0.1:8787"
	defaultURL  = "http://" + defaultAddr
)

// remote makes cmd a client of the HTTP API.
func (a *app) remote(cmd *cobra.Command, run func(ctx context.Context, c *client.Client, args []string) error) *cobra.Command {
	cmd.Flags().StringVar(&a.url, "url", "", "the API's address (default $TARRY_URL, or "+defaultURL+"); its key is $TARRY_API_KEY")
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		base := strings.TrimSpace(cmp.Or(a.url, a.getenv("TARRY_URL"), defaultURL))
		if u, err := url.Parse(base); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return fmt.Errorf("the API's address %q should look like %s", base, defaultURL)
		}
		return run(ctx, client.New(base, strings.TrimSpace(a.getenv("TARRY_API_KEY"))).OnBranch(a.branch), args)
	})
	return cmd
}

// urlFlag is what a suggested command needs to reach the same server.
func (a *app) urlFlag() string {
	if a.url == "" {
		return ""
	}
	return " --url " + shellWord(a.url)
}
