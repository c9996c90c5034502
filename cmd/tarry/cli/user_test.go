package cli

import (
	"encoding/json"
	"io"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/shop"
)

// user types commands in a folder that has the example agents.
type user struct {
	t       *testing.T
	env     map[string]string
	stdin   string
	shop    shop.Shop
	options []engine.Option
	// repository is the way back to the sample events.
	repository string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newUser(t *testing.T) *user {
	t.Helper()
	root, err := filepath.Abs("../../..")
	must(t, err)
	// Until dev starts, nothing can listen at the URL.
	u := &user{t: t, env: map[string]string{"TARRY_URL": "http://127.0.0.1:0"}, repository: root}
	tools := httptest.NewServer(u.shop.Handler())
	t.Cleanup(tools.Close)
	agents, err := shop.Agents(filepath.Join(root, "agents"), tools.Listener.Addr().String())
	must(t, err)
	t.Chdir(t.TempDir())
	for name, files := range agents {
		for path, data := range files {
			u.write(filepath.Join("agents", name, path), string(data))
		}
	}
	return u
}

func (u *user) writeAgent(name, text string) { u.write("agents/"+name+"/agent.yaml", text) }

// write replaces a file in one step, so that dev never reads half.
func (u *user) write(path, text string) {
	must(u.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(u.t, os.WriteFile("draft", []byte(text), 0o600))
	must(u.t, os.Rename("draft", path))
}

// dev starts "tarry dev". await returns the rest of the next line with some text.
func (u *user) dev(flags ...string) (await func(text string) string) {
	p := u.start("dev --addr 127.0.0.1:0 " + strings.Join(flags, " "))
	u.t.Cleanup(func() { p.exits(0) })
	await = func(text string) string {
		p.await(text)
		return p.await("\n")
	}
	u.env["TARRY_URL"] = await("listening on ")
	return await
}

func (u *user) app(stdin io.Reader, stdout, stderr io.Writer) *app {
	env := maps.Clone(u.env)
	return &app{stdin: stdin, stdout: stdout, stderr: stderr, options: u.options, getenv: func(name string) string { return env[name] }}
}

// words splits a command. Single quotes hold an argument together.
func words(command string) []string {
	args := regexp.MustCompile(`'[^']*'|\S+`).FindAllString(command, -1)
	for i := range args {
		args[i] = strings.Trim(args[i], "'")
	}
	return args
}

// run checks a command's exit code and that it prints each part, and returns
// its standard output.
func (u *user) run(command string, code int, parts ...string) string {
	u.t.Helper()
	var stdout, stderr strings.Builder
	got := u.app(strings.NewReader(u.stdin), &stdout, &stderr).run(u.t.Context(), words(command))
	all := stdout.String() + stderr.String()
	if got != code {
		u.t.Fatalf("tarry %s exited with %d, want %d:\n%s", command, got, code, all)
	}
	for _, part := range parts {
		if !strings.Contains(all, part) {
			u.t.Errorf("tarry %s did not print %q:\n%s", command, part, all)
		}
	}
	return stdout.String()
}

// askRefund returns the approval that a new session waits on.
func (u *user) askRefund(session string) string {
	u.t.Helper()
	out := u.run("send "+session+" 'Refund order 17' --agent support --id t1", 0, "is pending", "support > billing", `refund {"order":"17","amount":120}`)
	return regexp.MustCompile(`apr_\w+`).FindString(out)
}

// decode runs a command with --json.
func decode[T any](u *user, command string, code int) (v T) {
	u.t.Helper()
	must(u.t, json.Unmarshal([]byte(u.run(command+" --json", code)), &v))
	return v
}

// decodeLines reads JSON lines.
func decodeLines[T any](t *testing.T, text string) (all []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var v T
		must(t, json.Unmarshal([]byte(line), &v))
		all = append(all, v)
	}
	return all
}
