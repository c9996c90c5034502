// Command invoke gives the samples in events/ to the built functions, and prints what
// came of each. localstack/sam-invoke builds them and runs it, in the repository's root.
package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tarry-run/tarry/internal/host/stack"
	"github.com/tarry-run/tarry/tests/sam/samlocal"
)

var (
	build        = flag.String("build", "", "the `folder` that sam build wrote")
	architecture = flag.String("architecture", "", "what the functions were built for")
	sam          = flag.String("sam", "", "the SAM CLI")
	network      = flag.String("network", "", "LocalStack's Docker network, to use sam local invoke")
	emulator     = flag.String("emulator", "", "the runtime interface emulator, to use without -network")
	only         = flag.String("event", "", "the one sample to play")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if os.Getenv("TARRY_TEST_LOCALSTACK") == "" {
		return errors.New("this needs LocalStack: run make sam-invoke")
	}
	tpl, err := samlocal.Load(ctx, ".", *build)
	if err != nil {
		return err
	}
	samples, err := choose(tpl)
	if err != nil {
		return err
	}
	name := "tarry-" + strings.ToLower(rand.Text()[:8]) // LocalStack may be shared
	s, err := samlocal.Open(ctx, ".", stack.Config{AWS: true, Prefix: name})
	if err != nil {
		return err
	}
	failed := 0
	for _, sample := range samples {
		came, log, err := play(ctx, tpl, name, s, sample)
		if ctx.Err() != nil {
			break
		}
		verdict := "ok"
		if err != nil {
			verdict, came, failed = "FAILED", err.Error(), failed+1
			fmt.Fprint(os.Stderr, log)
		}
		fmt.Printf("%-6s  %-16s  %-16s  %s\n", verdict, tpl.Functions()[sample.Function()], sample.Name, came)
	}
	if failed > 0 {
		err = fmt.Errorf("%d of %d samples failed", failed, len(samples))
	}
	return errors.Join(err, ctx.Err(), s.Close())
}

// choose returns the sample that was asked for, or else all, if they cover the template.
func choose(tpl samlocal.Template) ([]samlocal.Sample, error) {
	samples, err := samlocal.Samples("events")
	if *only == "" {
		for _, gap := range tpl.Gaps(samples) {
			err = errors.Join(err, errors.New(gap))
		}
		return samples, err
	}
	var names []string
	for _, s := range samples {
		names = append(names, s.Name)
	}
	i := slices.Index(names, strings.TrimSuffix(filepath.Base(*only), ".json"))
	if i < 0 {
		return nil, errors.Join(err, fmt.Errorf("there is no sample %q: choose from %s", *only, strings.Join(names, ", ")))
	}
	return samples[i : i+1], nil
}

// play starts the function afresh, as "sam local invoke" does, so the log is the sample's own.
func play(ctx context.Context, tpl samlocal.Template, name string, s *stack.Stack, sample samlocal.Sample) (came, log string, err error) {
	if *network != "" {
		var log bytes.Buffer
		c := samlocal.Containers{Template: tpl, SAM: *sam, Network: *network, Architecture: *architecture, Stack: name, Log: &log}
		came, err = sample.Play(ctx, s, c.Invoke)
		return came, log.String(), err
	}
	id := tpl.Functions()[sample.Function()]
	e, err := samlocal.Emulate(ctx, *emulator, tpl.Bootstrap(id), tpl.Environment(id, name, os.Getenv("AWS_ENDPOINT_URL")))
	if err != nil {
		return "", "", err
	}
	came, err = sample.Play(ctx, s, func(ctx context.Context, _ string, event []byte) ([]byte, error) { return e.Invoke(ctx, event) })
	return came, e.Stop(), err
}
