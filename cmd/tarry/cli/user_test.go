package cli

import (
	"bufio"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/internal/shop"
)

// user types commands in a folder that has the example agents.
type user struct {
	t     *testing.T
	env   map[string]string
	stdin string
	shop  shop.Shop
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

// dev starts "tarry dev". await reads its output up to a line with some text.
func (u *user) dev(flags ...string) (await func(text string) string) {
	r, w, err := os.Pipe()
	must(u.t, err)
	exited := make(chan int, 1)
	go func() {
		a := &app{stdout: w, stderr: w, getenv: func(string) string { return "" }}
		exited <- a.run(u.t.Context(), append([]string{"dev", "--addr", "127.0.0.1:0"}, flags...))
		_ = w.Close()
	}()
	u.t.Cleanup(func() {
		rest, _ := io.ReadAll(r)
		if code := <-exited; code != 0 {
			u.t.Errorf("dev exited with %d: %s", code, rest)
		}
		must(u.t, r.Close())
	})
	lines := bufio.NewScanner(r)
	await = func(text string) string {
		for lines.Scan() {
			if _, after, found := strings.Cut(lines.Text(), text); found {
				return after
			}
			u.t.Log(lines.Text())
		}
		u.t.Fatalf("dev ended without saying %q", text)
		return ""
	}
	u.env["TARRY_URL"] = await("listening on ")
	return await
}

// run checks a command's exit code and that it prints each part, and returns
// its standard output. Single quotes hold an argument together.
func (u *user) run(command string, code int, parts ...string) string {
	u.t.Helper()
	args := regexp.MustCompile(`'[^']*'|\S+`).FindAllString(command, -1)
	for i := range args {
		args[i] = strings.Trim(args[i], "'")
	}
	var stdout, stderr strings.Builder
	a := &app{stdin: strings.NewReader(u.stdin), stdout: &stdout, stderr: &stderr, getenv: func(name string) string { return u.env[name] }}
	got := a.run(u.t.Context(), args)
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
