// Command apply is the step of scripts/deploy that creates or updates the stack.
//
// Usage: apply SAM STACK [Name=value...]
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/mattn/go-isatty"

	"github.com/tarry-run/tarry/internal/aws/awsconfig"
	"github.com/tarry-run/tarry/internal/aws/deploy"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return errors.New("usage: apply SAM STACK [Name=value...]")
	}
	template, err := deploy.ReadTemplate("template.yaml")
	if err != nil {
		return err
	}
	cfg, err := awsconfig.Load(ctx)
	if err != nil {
		return err
	}
	sam, stack := args[0], args[1]
	apply := func(ctx context.Context, parameters []string) error {
		// SAM looks for a region in another order, and must use the one whose limits were read.
		flags := []string{
			"deploy", "--stack-name", stack, "--region", cfg.Region, "--resolve-s3", "--capabilities", "CAPABILITY_IAM",
			"--no-fail-on-empty-changeset", "--parameter-overrides",
			"Architecture=arm64", // never its last value: it must be the one that was just built
		}
		cmd := exec.CommandContext(ctx, sam, append(flags, parameters...)...) //nolint:gosec // the operator names SAM
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("sam deploy: %w", err)
		}
		return nil
	}
	return deploy.Deployment{
		AWS: cfg, Template: template, Stack: stack, Parameters: args[2:], Consent: consent, Apply: apply, Log: os.Stderr,
	}.Run(ctx)
}

func consent(question string) bool {
	answer := os.Getenv("RECREATE")
	if answer == "" && isatty.IsTerminal(os.Stdin.Fd()) {
		fmt.Fprintf(os.Stderr, "%s [y/N] ", question)
		_, _ = fmt.Scanln(&answer) // no answer is no
	}
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}
