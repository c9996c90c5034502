// Package cli is the tarry command. To run your own Go tools or providers under
// "tarry dev", build it with them:
//
//	func main() { cli.Main(engine.WithTool(refund)) }
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/client"
	"github.com/tarry-run/tarry/internal/termtext"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// Main runs the command that the process's arguments name, and exits. The
// options extend the engine of "dev" and "invoke".
func Main(opts ...engine.Option) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv, options: opts}
	os.Exit(a.run(ctx, os.Args[1:]))
}

// app is one run of the command. Results go to stdout, and all else to stderr.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	options        []engine.Option

	// Flags that several commands share.
	url    string
	branch string
	json   bool

	// started is set once the command line has been understood.
	started bool
	// writeErr is the first failure to write a result.
	writeErr error
}

func (a *app) run(ctx context.Context, args []string) (exitCode int) {
	root := &cobra.Command{
		Use:   "tarry",
		Short: "Tarry runs LLM agents that survive crashes and wait for people",
		Example: `  tarry dev
  tarry send order-17 "Refund order 17" --agent support
  tarry approvals`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(a.dev(), a.invoke(), a.keys(),
		a.push(), a.send(), a.cancel(), a.sessions(), a.branches(), a.approvals(), a.approve(), a.deny(), a.answer())
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	cmd, err := root.ExecuteContextC(ctx)
	switch err = errors.Join(err, a.writeErr); {
	case err == nil:
		return 0
	case !a.started:
		a.notef("tarry: %s\nUsage: %s\nSee \"%s --help\".", termtext.Block(err.Error()), cmd.UseLine(), cmd.CommandPath())
		return exitUsage
	case ctx.Err() != nil:
		return exitInterrupted
	}
	a.notef("tarry: %s%s", termtext.Block(err.Error()), hint(err))
	return exitFailed
}

// action adapts the body of a command. An error from before it is one of usage.
func (a *app) action(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := refuseEmpty(cmd, args); err != nil {
			return err
		}
		a.started = true
		return run(cmd.Context(), args)
	}
}

// refuseEmpty catches an unset shell variable, which would otherwise select the
// default: the current turn, every agent or another server.
func refuseEmpty(cmd *cobra.Command, args []string) error {
	if i := slices.Index(args, ""); i >= 0 {
		return fmt.Errorf("argument %d is empty", i+1)
	}
	for _, name := range []string{"addr", "agent", "agents", "branch", "data", "from", "id", "into", "only-agents", "session", "stack", "turn", "url", "user", "when-busy"} {
		if f := cmd.Flag(name); f != nil && f.Changed && (f.Value.String() == "" || f.Value.String() == "[]") {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

// hint says what to do about err, where its message cannot.
func hint(err error) string {
	if errors.Is(err, client.ErrUnreachable) {
		return "\nStart a server with \"tarry dev\", or name yours with --url or TARRY_URL."
	}
	if p, ok := errors.AsType[*client.Problem](err); ok && (p.Code == "missing_key" || p.Code == "invalid_key") {
		return "\nThis command takes its key from TARRY_API_KEY."
	}
	return ""
}

// printf writes a line of the result.
func (a *app) printf(format string, args ...any) {
	if _, err := fmt.Fprintf(a.stdout, format+"\n", args...); a.writeErr == nil {
		a.writeErr = err
	}
}

// notef writes a line that is not part of the result.
func (a *app) notef(format string, args ...any) {
	_, _ = fmt.Fprintf(a.stderr, format+"\n", args...) // there is nowhere left to report a failure
}
