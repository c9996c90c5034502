package deploy

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Values holds a stack's parameters by name.
type Values map[string]string

// number returns a parameter that Template.check has passed, or 0 if it is absent.
func (v Values) number(name string) int {
	n, _ := strconv.Atoi(v[name])
	return n
}

// words returns the parameters as SAM takes them, in the order of their names.
func (v Values) words() (words []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		words = append(words, name+"="+v[name])
	}
	return words
}

// merged returns the values of all layers, of which the last wins.
func merged(layers ...Values) Values {
	all := Values{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

var assignment = regexp.MustCompile(`^(?:ParameterKey=(\w+),ParameterValue|(\w+))=(.*)$`)

// parseWord reads either of SAM's ways to set a parameter.
func parseWord(word string) (name, value string, ok bool) {
	match := assignment.FindStringSubmatch(word)
	if match == nil {
		return "", "", false
	}
	return match[1] + match[2], strings.Trim(match[3], `"'`), true
}

// Template is what a deploy needs to know of template.yaml.
type Template struct {
	Parameters map[string]struct {
		Type    string `yaml:"Type"`
		Default string `yaml:"Default"`
		Min     int    `yaml:"MinValue"`
		Max     int    `yaml:"MaxValue"`
	} `yaml:"Parameters"`
	Resources map[string]struct {
		Properties struct {
			QueueName string `yaml:"QueueName"`
		} `yaml:"Properties"`
	} `yaml:"Resources"`
}

// ReadTemplate reads the template at path.
func ReadTemplate(path string) (t Template, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(data, &t)
	}
	if err != nil {
		return t, fmt.Errorf("read the template: %w", err)
	}
	return t, nil
}

func (t Template) defaults() Values {
	all := Values{}
	for name, p := range t.Parameters {
		all[name] = p.Default
	}
	return all
}

// check refuses a name that SAM would ignore, and a number that is out of range.
func (t Template) check(given Values) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		p, known := t.Parameters[name]
		if !known {
			return fmt.Errorf("there is no parameter %s: the template has %s", name, strings.Join(slices.Sorted(maps.Keys(t.Parameters)), ", "))
		}
		if p.Type != "Number" {
			continue
		}
		if name == maxRuns {
			p.Max = t.Parameters[runPollers].Max * runsPerPoller
		}
		n, err := strconv.Atoi(given[name])
		switch {
		case err != nil:
			return fmt.Errorf("%s=%s is not a whole number", name, given[name])
		case n < p.Min:
			return fmt.Errorf("%s=%d is too low: the least is %d", name, n, p.Min)
		case p.Max > 0 && n > p.Max:
			return fmt.Errorf("%s=%d is too high: the most is %d", name, n, p.Max)
		case n == 1 && name != maxRequests && sized(name):
			return fmt.Errorf("%s=1 is too low: Lambda takes %d or more, and 0 turns it off", name, leastShare)
		}
	}
	return nil
}

const maxQueueName = 80

// checkName refuses a stack's name that would fail only when its queues are made.
func (t Template) checkName(stack string) error {
	longest := 0
	for _, r := range t.Resources {
		longest = max(longest, len(strings.TrimPrefix(r.Properties.QueueName, "${AWS::StackName}")))
	}
	if most := maxQueueName - longest; len(stack) > most {
		return fmt.Errorf("the stack's name has %d characters, and its queues' names leave room for %d: shorten STACK", len(stack), most)
	}
	return nil
}
