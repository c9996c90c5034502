// Package sam_test holds template.yaml, the built functions and the samples in
// events/ to each other.
package sam_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/internal/host/stack"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/tests/sam/samlocal"
)

const root = "../.."

var caller = samlocal.Caller

func TestEverySampleIsAnswered(t *testing.T) {
	s := open(t, stack.Config{DataDir: t.TempDir()})
	for _, sample := range samples(t) {
		if _, err := sample.Play(t.Context(), s, s.Invoke); err != nil {
			t.Errorf("%s: %v", sample.Name, err)
		}
	}
}

// A function that fails still makes "sam local invoke" and the emulator succeed.
func TestNoSamplePassesOnAWrongAnswer(t *testing.T) {
	s := open(t, stack.Config{DataDir: t.TempDir()})
	for _, answer := range []string{"", `{"errorMessage": "no table", "errorType": "Runtime.ExitError"}`, `{"batchItemFailures": [{"itemIdentifier": "1"}]}`, `{"statusCode": 503}`} {
		for _, sample := range samples(t) {
			came, err := sample.Play(t.Context(), s, func(context.Context, string, []byte) ([]byte, error) { return []byte(answer), nil })
			if err == nil {
				t.Errorf("%s took %q for: %s", sample.Name, answer, came)
			}
		}
	}
}

func TestAFileWithNoKnownOutcomeIsRefused(t *testing.T) {
	for _, name := range []string{"turn-new.json", "turn.yaml"} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, name), []byte("{}"), 0o600))
		if _, err := samlocal.Samples(dir); err == nil || !strings.Contains(err.Error(), name+" is not covered") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func samples(t *testing.T) []samlocal.Sample {
	t.Helper()
	all, err := samlocal.Samples(root + "/events")
	check(t, err)
	return all
}

func open(t *testing.T, c stack.Config) *stack.Stack {
	t.Helper()
	c.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	s, err := samlocal.Open(t.Context(), root, c)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func take(t *testing.T, q queue.Queue) queue.Delivery {
	t.Helper()
	d, err := samlocal.Take(t.Context(), q)
	check(t, err)
	return d
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
