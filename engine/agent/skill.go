package agent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const skillFile = "SKILL.md"

// Limits on a skill. Its name and description are counted in characters.
const (
	maxSkills           = 256
	maxSkillName        = 64
	maxSkillDescription = 4096 // the format says 1,024, which published skills exceed
)

// Skill is a folder in the Agent Skills format.
type Skill struct {
	// Name is unique in the agent: lower-case words joined by hyphens.
	Name string
	// Description is one line.
	Description string
	// Files holds the text of each file by its slash-separated path within the
	// skill. "SKILL.md" is always there, with its front matter.
	Files map[string]string
}

// readSkills returns the skills in an agent's canonical files, sorted by name.
func readSkills(agent string, files Files, m mode) ([]Skill, error) {
	members := files.members(skillFolders)
	if m == pushing && len(members) > maxSkills {
		return nil, fmt.Errorf("agent %s: %d skills are over the limit of %d", agent, len(members), maxSkills)
	}
	var skills []Skill
	var errs []error
	folders := map[string]string{} // by the skill's name
	for _, folder := range slices.Sorted(maps.Keys(members)) {
		skill := Skill{Files: map[string]string{}}
		for file, data := range members[folder] {
			skill.Files[file] = string(data)
		}
		found := problems{mode: m}
		if front, ok := readFrontMatter(members[folder][skillFile], &found); ok {
			skill.Name = front.name(folder, folders)
			skill.Description = front.description()
		}
		if err := found.err(path.Join(agent, skillFolders.name, folder, skillFile)); err != nil {
			errs = append(errs, err)
		}
		if len(errs) == maxProblems {
			break
		}
		skills, folders[skill.Name] = append(skills, skill), folder
	}
	slices.SortFunc(skills, func(a, b Skill) int { return cmp.Compare(a.Name, b.Name) })
	return skills, errors.Join(errs...)
}

// name returns the skill's name, which must not be among those taken.
func (f frontMatter) name(folder string, taken map[string]string) string {
	text, line, _ := f.text("name")
	name := cmp.Or(slug(text), slug(folder))
	switch {
	case name == "":
		f.problems.lint(line, "name is required, as the folder's name has no letter or digit")
	case utf8.RuneCountInString(name) > maxSkillName:
		f.problems.lint(line, fmt.Sprintf("name: over the limit of %d characters", maxSkillName))
	case taken[name] != "":
		f.problems.lint(line, fmt.Sprintf("name: the skill in skills/%s is already named %q", taken[name], name))
	}
	return name
}

func (f frontMatter) description() string {
	text, line, ok := f.text("description")
	switch length := utf8.RuneCountInString(text); {
	case ok && length == 0:
		f.problems.lint(line, "description is required; say what the skill does and when to use it")
	case length > maxSkillDescription:
		f.problems.lint(line, fmt.Sprintf("description: %d characters are over the limit of %d", length, maxSkillDescription))
	}
	return text
}

// slug turns "PDF Forms" into "pdf-forms".
func slug(text string) string {
	between := func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), between), "-")
}

// isStraySkill reports whether a file directly in skills/ was meant as a skill,
// and is not a README or the like.
func isStraySkill(name string, data []byte) bool {
	var front frontMatter
	if checkText(data) == nil {
		front, _ = readFrontMatter(normalize(data), new(problems))
	}
	described := slices.ContainsFunc(front.entries, func(e frontEntry) bool { return strings.EqualFold(e.key, "description") })
	return strings.EqualFold(name, skillFile) || isMarkdown(name) && described && !strings.EqualFold(name, "README.md")
}
