package agent_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/tarry-run/tarry/engine/agent"
)

const (
	returnsPath = "skills/returns/SKILL.md"
	returns     = "---\nname: returns\ndescription: Handles returns\n---\n# Returns\n"
)

type texts map[string]string

func (files texts) load() (*agent.Agent, error) {
	all := agent.Files{"agent.yaml": []byte(minimal)}
	for path, text := range files {
		all[path] = []byte(text)
	}
	return agent.Load("shop", all)
}

func (files texts) mustLoad(t *testing.T) *agent.Agent {
	t.Helper()
	a, err := files.load()
	check(t, err)
	return a
}

// onDisk writes the files and an agent.yaml to a new folder.
func (files texts) onDisk(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "agent.yaml"), []byte(minimal), 0o600))
	for path, text := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, path), []byte(text), 0o600))
	}
	return dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func front(lines string) string { return "---\n" + lines + "\n---\nBody\n\n---\n" }

var skillsAsWritten = []struct{ text, name, description string }{
	{returns, "returns", "Handles returns"},
	{"\ufeff\r\n\r\n--- \r\ndescription: A\r\n---", "returns", "A"},
	{"<!-- MIT - see LICENSE -->\n" + returns, "returns", "Handles returns"},
	{front("name: PDF Forms_2\ndescription: A"), "pdf-forms-2", "A"},
	{front("Name: 退货\nDescription：退货流程"), "退货", "退货流程"},
	{front("name:\ndescription: A\nlicense: MIT\nmetadata:\n  name: b\n  description: B\ntags:\n- c"), "returns", "A"},
	{front("description: >-\n  One\n  two\n\n  three"), "returns", "One two three"},
	{front("description: |\n\tOne\n\ttwo"), "returns", "One two"},
	{front("description: Use when: a parcel is back\nname: 'other' # why"), "other", "Use when: a parcel is back"},
	{front("description:\n  Use when: late\n  Not for: lost"), "returns", "Use when: late Not for: lost"},
	{front("description: See\nhttps://example.com"), "returns", "See https://example.com"},
	{front("argument-hint: [a] [b]\ndescription: \"Say \\\"hi\\\"\\e\""), "returns", `Say "hi"`},
	{front(`description: "Back" or "return"`), "returns", `"Back" or "return"`},
	{front("description: **Always** use"), "returns", "**Always** use"},
	{front("description: [beta]"), "returns", "[beta]"},
	{front("description: Post to #support first"), "returns", "Post to #support first"},
	{front("description: A # note"), "returns", "A"},
	{front("summary: &s A\ndescription: *s"), "returns", "A"},
	{front(`{"name": 2048, "description": "A"}`), "2048", "A"},
}

func TestSkillsLoadAsPeopleWriteThem(t *testing.T) {
	for _, c := range skillsAsWritten {
		a, err := texts{returnsPath: c.text}.load()
		if err != nil {
			t.Errorf("%q: %v", c.text, err)
		} else if got := a.Skills[0]; got.Name != c.name || got.Description != c.description {
			t.Errorf("%q: got %q, %q", c.text, got.Name, got.Description)
		}
	}
}

func TestSkillsAreSortedByNameAndHoldTheirOwnFiles(t *testing.T) {
	zoo := front("name: zoo\ndescription: Z")
	a := texts{
		"skills/a/skill.MD": zoo, returnsPath: returns, "skills/README.md": "# Ours",
		"skills/returns/scripts/run.sh": "\ufeffecho \x1b[1m\r\n",
	}.mustLoad(t)
	want := []agent.Skill{
		{Name: "returns", Description: "Handles returns", Files: texts{"SKILL.md": returns, "scripts/run.sh": "echo \x1b[1m\n"}},
		{Name: "zoo", Description: "Z", Files: texts{"SKILL.md": zoo}},
	}
	if diff := cmp.Diff(want, a.Skills); diff != "" {
		t.Error(diff)
	}
}

func TestTheGenerationCoversSkillsAndPackages(t *testing.T) {
	want := texts{returnsPath: returns}.mustLoad(t).Generation
	same := texts{"Skills/returns/skill.md": "\ufeff" + strings.ReplaceAll(returns, "\n", "\r\n"), "skills/returns/.DS_Store": "x"}
	if got := same.mustLoad(t).Generation; got != want {
		t.Errorf("generation = %s, want %s", got, want)
	}
	for _, path := range []string{"skills/returns/a/b.txt", "packages/p/package.js"} {
		before, after := texts{returnsPath: returns, path: "1"}.mustLoad(t), texts{returnsPath: returns, path: "2"}.mustLoad(t)
		if before.Generation == want || before.Generation == after.Generation {
			t.Errorf("%s does not change the generation", path)
		}
	}
}

func TestABrokenSkillNamesItsFileLineAndCause(t *testing.T) {
	many := texts{}
	for i := range 257 {
		many[fmt.Sprintf("skills/s%d/SKILL.md", i)] = front("description: A")
	}
	for want, files := range map[string]texts{
		"shop/skills/returns/SKILL.md:1: the file must start": {returnsPath: "# Returns"},
		":2: the front matter is not closed":                  {returnsPath: "\n---\ndescription: A\n"},
		`:5: expected "key: value"`:                           {returnsPath: front("description: A\n# Title\n\nProse")},
		":1: description is required":                         {returnsPath: front("name: a")},
		":3: description is required":                         {returnsPath: front("name: a\ndescription: ' '")},
		`:2: desciption: unknown key; did you mean "descr`:    {returnsPath: front("desciption: A")},
		`:3: nmae: unknown key; did you mean "name"?`:         {returnsPath: front("description: A\nnmae: b")},
		`:3: the key "description" was already given on line`: {returnsPath: front("description: A\nDescription: B")},
		"4097 characters are over the limit of 4096":          {returnsPath: front("description: " + strings.Repeat("é", 4097))},
		"name: over the limit of 64":                          {returnsPath: front("description: A\nname: " + strings.Repeat("a", 65))},
		`:2: name: the skill in skills/a is already named`:    {returnsPath: returns, "skills/a/SKILL.md": returns},
		"name is required":                                    {"skills/_/SKILL.md": front("description: A")},
		"skills/a has no SKILL.md; rename SKILLS.md":          {"skills/a/SKILLS.md": returns},
		"move its folder b directly into skills/":             {"skills/a/b/SKILL.md": returns},
		"skills/returns.md: a skill needs a folder":           {"skills/returns.md": returns},
		"in another letter case":                              {returnsPath: returns, "skills/returns/skill.md": returns},
		"skills/returns/a.md: line 2 is not valid UTF-8":      {returnsPath: returns, "skills/returns/a.md": "a\ncaf\xe9"},
		"SKILL.md: saved as UTF-16":                           {returnsPath: "\xff\xfe-\x00"},
		"a.txt: over the limit of 1 MiB":                      {returnsPath: returns, "skills/returns/a.txt": strings.Repeat("é", 1<<20)},
		"257 skills are over the limit of 256":                many,
	} {
		_, err := files.load()
		wantError(t, err, want)
	}
	for _, path := range []string{"skills/returns/../b", "/skills/returns/a", "skills//a", `skills\returns\a`, "skills/returns/a\n"} {
		_, err := texts{returnsPath: returns, path: ""}.load()
		wantError(t, err, "must be relative")
	}
}

func TestAMisplacedPackageIsRefused(t *testing.T) {
	for _, path := range []string{"packages/guard.js", "packages/package.js", "packages/guard/index.mjs", "Packages/guard/package.ts"} {
		_, err := texts{path: "1"}.load()
		wantError(t, err, path+" would not be loaded")
		_, err = agent.ReadDir(texts{path: "1"}.onDisk(t))
		wantError(t, err, path+" would not be loaded")
	}
	beside := texts{"packages/p/Package.js": "1", "packages/p/source.ts": "", "packages/tarry.d.ts": "", "packages/.eslintrc.js": ""}
	beside.mustLoad(t)
	_, err := agent.ReadDir(beside.onDisk(t))
	check(t, err)
}

func TestReadDirSkipsLitterAndLeavesOutBinaries(t *testing.T) {
	files := texts{
		"skills/returns/skill.md": returns, "skills/returns/a/b.txt": "b", "packages/p/package.js": "1",
		"skills/returns/font.ttf": strings.Repeat("\x00", 5<<20), "skills/README.md": "# Ours", "packages/p/notes.md": "",
	}
	for _, name := range []string{".env", ".git/HEAD", "SKILL.md~", "#SKILL.md#", "a/Thumbs.db", "node_modules/x/y.js"} {
		files["skills/returns/"+name] = "x"
	}
	got, err := agent.ReadDir(files.onDisk(t))
	check(t, err)
	want := [][]string{
		{"agent.yaml", "packages/p/package.js", returnsPath, "skills/returns/a/b.txt", "skills/returns/font.ttf"},
		{"skills/returns/font.ttf"},
	}
	if diff := cmp.Diff(want, [][]string{slices.Sorted(maps.Keys(got)), got.LeftOut()}); diff != "" {
		t.Error(diff)
	}
}

func TestReadDirStopsAtTheLimits(t *testing.T) {
	files := texts{returnsPath: returns}
	for i := range 4 {
		files[fmt.Sprint("skills/returns/", i)] = strings.Repeat("a", 1<<20)
	}
	_, err := agent.ReadDir(files.onDisk(t))
	wantError(t, err, "4 MiB in all")
}

func TestNoLinkLeavesASkill(t *testing.T) {
	link := func(target, name string) (agent.Files, error) {
		dir := texts{returnsPath: returns, "skills/other/SKILL.md": returns, "shared/SKILL.md": returns}.onDisk(t)
		if err := os.Symlink(strings.Replace(target, "DIR", dir, 1), filepath.Join(dir, name)); err != nil {
			t.Skip("cannot make links:", err)
		}
		return agent.ReadDir(dir)
	}
	for _, target := range []string{"../../agent.yaml", "DIR/agent.yaml", "../other/SKILL.md", "..", ".", "link", "missing"} {
		_, err := link(target, "skills/returns/link")
		wantError(t, err, "skills/returns/link: a link must be relative and lead to a file within skills/returns")
	}
	if files, err := link("SKILL.md", "skills/returns/link"); string(files["skills/returns/link"]) != returns {
		t.Errorf("a link within the skill: %q, %v", files, err)
	}
	if files, err := link("../shared", "skills/shared"); string(files["skills/shared/SKILL.md"]) != returns {
		t.Errorf("a skill that is a link: %q, %v", files, err)
	}
	_, err := link("../shared/SKILL.md", "skills/loose.md")
	wantError(t, err, "a skill needs a folder")
}

func FuzzSkill(f *testing.F) {
	for _, c := range skillsAsWritten {
		f.Add(c.text, "returns/references/a.md")
	}
	f.Fuzz(func(t *testing.T, text, path string) {
		a, err := texts{returnsPath: text, "skills/" + path: text}.load()
		if err != nil {
			return
		}
		for _, s := range a.Skills {
			if s.Name == "" || s.Description == "" || s.Files["SKILL.md"] == "" || strings.ContainsFunc(s.Name+s.Description, unicode.IsControl) {
				t.Fatalf("loaded %+v", s)
			}
			for file := range s.Files {
				if !fs.ValidPath(file) {
					t.Fatalf("loaded the path %q", file)
				}
			}
		}
		if !strings.Contains(text, "\r") {
			windows := "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
			if b, err := (texts{returnsPath: windows, "skills/" + path: windows}).load(); err != nil || b.Generation != a.Generation {
				t.Fatalf("with a BOM and CRLF: %+v, %v", b, err)
			}
		}
	})
}
