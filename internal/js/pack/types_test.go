package pack

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the end of packages/tarry.d.ts")

const (
	typesFile   = "../../../packages/tarry.d.ts"
	typesMarker = "// The rest is written by: go test ./internal/js/pack -update\n"
)

func TestTypesFollowTheTables(t *testing.T) {
	file, err := os.ReadFile(typesFile)
	if err != nil {
		t.Fatal(err)
	}
	shapes, have, _ := strings.Cut(strings.ReplaceAll(string(file), "\r\n", "\n"), typesMarker)
	want := contextType() + hooksType()
	if *update {
		if err := os.WriteFile(typesFile, []byte(shapes+typesMarker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if have != want {
		t.Error("packages/tarry.d.ts is stale: run go test ./internal/js/pack -update")
	}
}

func contextType() string {
	var ts strings.Builder
	ts.WriteString("\n/** The last argument of `execute` and of every hook. */\nexport interface Context {\n")
	open := ""
	for _, m := range Context {
		group, name, indent := "", m.Path, "  "
		if before, after, ok := strings.Cut(m.Path, "."); ok {
			group, name, indent = before, after, "    "
		}
		if group != open && open != "" {
			ts.WriteString("  };\n")
		}
		if group != open && group != "" {
			fmt.Fprintf(&ts, "  readonly %s: {\n", group)
		}
		open = group
		doc := m.Doc
		if m.Grant != "" {
			doc += " Needs the grant `" + m.Grant + "`."
		}
		if !m.IsFunction() {
			name = "readonly " + name + ": "
		}
		fmt.Fprintf(&ts, "%s/** %s */\n%[1]s%[3]s%s;\n", indent, doc, name, m.Type)
	}
	if open != "" {
		ts.WriteString("  };\n")
	}
	return ts.String() + "}\n"
}

func hooksType() string {
	var ts strings.Builder
	ts.WriteString("\n/** The exported `hooks`. */\nexport interface Hooks {\n")
	for _, h := range hooks {
		fmt.Fprintf(&ts, "  /** %s */\n  %q?: Hook<\n    %s,\n    %s\n  >;\n", h.doc, h.event, h.payload, h.replacement)
	}
	return ts.String() + "}\n"
}
