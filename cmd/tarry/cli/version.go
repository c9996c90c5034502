package cli

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

const module = "github.com/tarry-run/tarry"

// version is set by the linker, with -X.
var version string

// release is Tarry's version, also in a program that only imports it.
func release() string {
	built := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module {
				built = m.Version
			}
		}
	}
	return cmp.Or(version, built, "(devel)")
}

func (a *app) version() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print this command's version", Example: "  tarry version --json", Args: cobra.NoArgs}
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(context.Context, []string) error {
		build := map[string]string{"version": release(), "go": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH}
		return a.result(build, func() { a.printf("tarry version %s", release()) })
	})
	return cmd
}
