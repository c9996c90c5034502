package localstack_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// launch runs script through the launcher, with a stand-in for Docker that
// prints its arguments and answers `up` with upCode.
func launch(t *testing.T, upCode int, script string) (output string, code int) {
	t.Helper()
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("needs python3")
	}
	bin := t.TempDir()
	docker := fmt.Sprintf("#!/bin/sh\necho \"docker $*\"\ncase \"$*\" in *' up '*) exit %d;; esac\n", upCode)
	if err := os.WriteFile(filepath.Join(bin, "docker"), []byte(docker), 0o700); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "./run", "sh", "-c", script)
	cmd.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "TARRY_LOCALSTACK=", "AWS_PROFILE=production")
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func TestTheCommandRunsBetweenUpAndDown(t *testing.T) {
	output, code := launch(t, 0, `echo "[$AWS_PROFILE] $TARRY_TEST_LOCALSTACK $AWS_ENDPOINT_URL"; exit 7`)
	rest := output
	for _, want := range []string{" up ", "runs in Docker", "[] 1 http://127.0.0.1:", " down "} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found || code != 7 {
			t.Fatalf("want %q next and exit code 7, got %d and:\n%s", want, code, output)
		}
	}
}

func TestAFailedStartFailsTheRun(t *testing.T) {
	output, code := launch(t, 3, "echo the command ran")
	if code != 1 || strings.Contains(output, "the command ran") || !strings.Contains(output, " down ") {
		t.Errorf("want a clean-up and exit code 1, got %d and:\n%s", code, output)
	}
}

func TestASignalStopsLocalStack(t *testing.T) {
	output, code := launch(t, 0, "kill $PPID; exec sleep 600")
	if code != 143 || !strings.Contains(output, " down ") {
		t.Errorf("want a clean-up and exit code 143, got %d and:\n%s", code, output)
	}
}
