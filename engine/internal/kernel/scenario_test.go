package kernel_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the output in testdata/*.txt")

// TestScenarios plays the files in testdata, whose format testdata/README.md gives.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if *update {
				if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")); diff != "" {
				t.Errorf("%s (-want +got); if the change is meant, run with -update:\n%s", file, diff)
			}
		})
	}
}

// play returns a scenario with the output that its commands really give.
func play(t *testing.T, scenario string) string {
	var w *world
	blocks := strings.Split(strings.TrimSpace(scenario), "\n\n")
	for i, block := range blocks {
		if strings.HasPrefix(block, "#") {
			continue
		}
		if yaml, ok := strings.CutPrefix(block, "agent\n"); ok {
			w = newWorld(t, yaml)
			continue
		}
		if w == nil {
			t.Fatalf("%q comes before any agent", block)
		}
		commands, _, checked := strings.Cut(block, "\n----")
		w.out = nil
		for command := range strings.Lines(commands) {
			w.do(strings.TrimSpace(command))
			w.checkHasWork(command)
		}
		if checked {
			if len(w.out) == 0 {
				w.out = []string{"(nothing)"}
			}
			blocks[i] = commands + "\n----\n" + strings.Join(w.out, "\n")
		}
	}
	return strings.Join(blocks, "\n\n") + "\n"
}
