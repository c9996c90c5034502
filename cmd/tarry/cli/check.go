package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/js/isolate"
	"github.com/tarry-run/tarry/internal/termtext"
)

// verdict is what "check --json" says of one agent.
type verdict struct {
	Name       string    `json:"name"`
	Generation string    `json:"generation,omitempty"`
	Error      string    `json:"error,omitempty"`
	LeftOut    []string  `json:"left_out,omitempty"`
	Warnings   *[]string `json:"warnings,omitempty"`
}

func (a *app) check() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FOLDER]...",
		Short: "Check agents as a push would, with no server (default folder " + defaultAgents + ")",
		Long: `Read each agent's agent.yaml and skills, and load its packages, as a push would.
Nothing is stored, and no model, tool or secret is tried.`,
		Example: "  tarry check\n  tarry check agents/support --json",
	}
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, dirs []string) error {
		folders, err := readFolders(dirs)
		if err != nil {
			return err
		}
		log := a.logger(false)
		packages := isolate.New(log)
		defer packages.Close()
		checker := engine.New(engine.Config{Packages: packages, Logger: log}, a.options...)

		verdicts, broken := make([]verdict, len(folders)), 0
		for i, f := range folders {
			g, err := f.submit(ctx, checker.Check)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if verdicts[i] = (verdict{Name: f.name, Generation: g.ID, LeftOut: f.files.LeftOut(), Warnings: g.Warnings}); err != nil {
				verdicts[i] = verdict{Name: f.name, Error: err.Error()}
				broken++
			}
		}
		err = a.result(verdicts, func() {
			for i, v := range verdicts {
				if v.Error != "" {
					a.notef("%s", termtext.Block(v.Error))
					continue
				}
				a.printf("Agent %s is valid, as generation %s.", v.Name, v.Generation)
				a.noteLeftOut(folders[i])
				a.noteWarnings(v.Name, v.Warnings)
			}
		})
		if broken > 0 {
			return fmt.Errorf("%d of %d agents would be refused", broken, len(folders))
		}
		return err
	})
	return cmd
}
