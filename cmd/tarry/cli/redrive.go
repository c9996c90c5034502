package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarry-run/tarry/internal/server/handler"
	"github.com/tarry-run/tarry/internal/termtext"
)

func (a *app) redrive() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive [ID]...",
		Short: "Send dead letters back to their queues, or list them with their reasons",
		Long: `Send the turns and decisions in the dead-letter queues back, or only those named. Mend their cause first.
Each keeps its group, its order and its turn's id, and is sent once a run. It is safe to interrupt.

A list, or a choice by id, sees at most the first 10 letters of a FIFO group: SQS hides the rest behind them.`,
		Example: `  tarry redrive --list --stack tarry
  tarry redrive --stack tarry
  tarry redrive --discard 6f1c0e52-6a2e-4f5b-9d0e-3b1f6c7a8d90`,
	}
	list := cmd.Flags().Bool("list", false, "only list them")
	discard := cmd.Flags().Bool("discard", false, "delete the named letters for good, in place of sending them")
	cmd.MarkFlagsMutuallyExclusive("list", "discard")
	where := a.placeFlags(cmd)

	cmd.RunE = a.action(func(ctx context.Context, ids []string) error {
		r := handler.Redrive{Action: handler.SendBack, IDs: ids}
		switch {
		case *list:
			r.Action = handler.Keep
		case *discard && len(ids) == 0:
			return usagef("--discard needs the ids of the letters, which --list shows")
		case *discard:
			r.Action = handler.Discard
		}
		if where.deployed != "" || where.config.AWS {
			r.Wait = 2 * time.Second
		}
		queues, done, err := where.queues(ctx)
		if err != nil {
			return err
		}
		letters, err := r.Run(ctx, queues)
		printErr := a.result(letters, func() { a.printLetters(letters, err == nil) })
		return errors.Join(cmp.Or(err, shortfall(r, letters)), printErr, done())
	})
	return cmd
}

func (a *app) printLetters(letters []handler.Letter, all bool) {
	if len(letters) == 0 && all {
		a.notef("Found no dead letters.")
	}
	for i, l := range letters {
		if i > 0 {
			a.printf("")
		}
		a.printf("Letter %s is %s", termtext.Line(l.ID), l.Outcome)
		a.field("queue", l.Queue)
		a.field("group", termtext.Line(l.Group))
		a.field("code", termtext.Line(l.Code))
		a.field("reason", cmp.Or(termtext.Line(l.Reason), "none was recorded; the function's log has its failures"))
		a.field("body", excerpt(l.Body))
		a.field("problem", l.Problem)
	}
	if slices.ContainsFunc(letters, func(l handler.Letter) bool { return l.Outcome == handler.SendBack }) {
		a.notef("\nA letter that is refused again returns to the dead letters, and --list shows why.")
	}
}

// shortfall names what a run was asked to do, and did not.
func shortfall(r handler.Redrive, letters []handler.Letter) error {
	var errs []error
	for _, id := range r.IDs {
		if !slices.ContainsFunc(letters, func(l handler.Letter) bool { return l.ID == id }) {
			errs = append(errs, fmt.Errorf("found no dead letter %q", id))
		}
	}
	for _, l := range letters {
		if l.Problem != "" {
			errs = append(errs, fmt.Errorf("letter %s was not sent back", l.ID))
		}
	}
	return errors.Join(errs...)
}
