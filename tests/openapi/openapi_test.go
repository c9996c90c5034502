package openapi

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var (
	examples = flag.Int("examples", 3, "how many random requests each operation gets, after the systematic ones")
	seed     = flag.Int("seed", 1, "the generator's seed")
)

func TestNoGeneratedRequestIsTheServersFailure(t *testing.T) {
	program, _ := filepath.Abs("../../.tools/schemathesis/bin/schemathesis")
	config, _ := filepath.Abs("schemathesis.toml")
	if _, err := os.Stat(program); err != nil {
		t.Skip("schemathesis is not installed: run python3 localstack/install.py schemathesis")
	}
	w := newWorld(t)
	document, routes := w.describe()
	for _, route := range routes {
		w.routes.Handle(route, http.NotFoundHandler())
		w.successes[route] = 0
	}
	dir := t.TempDir()
	w.check(os.WriteFile(filepath.Join(dir, "openapi.json"), document, 0o600))
	server := httptest.NewServer(w)
	defer server.Close()

	cmd := exec.CommandContext(t.Context(), program, "--config-file", config, "--no-color", "run", "openapi.json", "--url", server.URL,
		"--header", "Authorization: "+w.authorization, "--seed", fmt.Sprint(*seed), "--max-examples", fmt.Sprint(*examples), "--phases", "examples,coverage,fuzzing")
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + cmd.Dir, "PYTHONHASHSEED=0", "PYTHONUTF8=1"} // and no proxy
	output, err := cmd.CombinedOutput()
	server.Close()
	if t.Logf("%s", output); err != nil {
		t.Error(err)
	}
	t.Logf("%d requests; successes: %v", w.requests, w.successes)
	for route, count := range w.successes {
		if count == 0 {
			t.Errorf("no request to %s succeeded, so little of it was tried; give it an example", route)
		}
	}
}
