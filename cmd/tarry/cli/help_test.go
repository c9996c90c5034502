package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			_, example, _ := strings.Cut(strings.ReplaceAll(line, `"`, "'"), "tarry ")
			for _, shell := range []string{" #", " |", " >", " <", ")", " --input"} {
				example, _, _ = strings.Cut(example, shell)
			}
			found, args, err := new(app).root().Find(words(example))
			if err == nil {
				err = found.ParseFlags(args)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
		for _, sub := range cmd.Commands() {
			if cmd.Name() != "completion" { // cobra documents each shell
				visit(sub)
			}
		}
	}
	visit(new(app).root())
}

func TestCompletionAsksTheServer(t *testing.T) {
	u := newUser(t)
	u.run("completion bash", 0, "__complete")
	u.dev()
	approval := u.askRefund("order-17")
	u.run("__complete show ord", 0, "order-17\tsupport")
	u.run("__complete deny ''", 0, approval+"\trefund in order-17")
	u.run("__complete chat --agent su", 0, "support\t")
	u.run("__complete cancel order-17 --turn ''", 0, "t1\twaiting")
	u.run("__complete send order-17 Hi --when-busy ''", 0, "steer")
	u.run("__complete revert support ''", 0, "gen_")
}

func TestVersion(t *testing.T) {
	u := newUser(t)
	version := decode[map[string]string](u, "version", 0)["version"]
	if want := "tarry version " + version + "\n"; version == "" || u.run("version", 0) != want || u.run("--version", 0) != want {
		t.Errorf("the three ways to ask do not all give %q", version)
	}
}
