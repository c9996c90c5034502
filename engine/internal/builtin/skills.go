package builtin

import (
	"fmt"
	"strings"
)

// SkillsList and SkillsRead page through an agent's skills.
var (
	SkillsList = Spec{
		Name: "skills_list", ReadOnly: true,
		Description: "List your skills or, given a skill, its files.",
		Schema:      `{"type":"object","properties":{"skill":{"type":"string"},` + offset + `},"additionalProperties":false}`,
	}
	SkillsRead = Spec{
		Name: "skills_read", ReadOnly: true, Resource: "{skill}",
		Description: "Read a skill's instructions, or another of its files. Read a skill before doing the work that it describes.",
		Schema: `{"type":"object","properties":{"skill":{"type":"string"},` +
			`"path":{"type":"string","description":"Within the skill. Default: SKILL.md"},` + offset + `},` +
			`"required":["skill"],"additionalProperties":false}`,
	}
)

// SkillsArgs are the arguments of SkillsList and SkillsRead.
type SkillsArgs struct {
	Skill, Path string
	Offset      float64
}

// Catalogue joins as many lines as fit in limit bytes.
func Catalogue(lines []string, limit int) string {
	for i, line := range lines {
		if limit -= len(line); limit < 0 {
			return strings.Join(append(lines[:i:i], fmt.Sprintf("There are %d more; see %s.", len(lines)-i, SkillsList.Name)), "\n")
		}
	}
	return strings.Join(lines, "\n")
}
