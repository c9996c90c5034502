package agent

import (
	"encoding/json"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/tarry-run/tarry/engine/internal/schema"
	"github.com/tarry-run/tarry/engine/internal/scripted"
)

const maxScenes = 1024

// readScript returns a scripted.Script as JSON, with its shorthands spelt out.
func readScript(f field) json.RawMessage {
	var script scripted.Script
	for _, item := range f.listUpTo(maxScenes) {
		script = append(script, readScene(item))
	}
	data, err := json.Marshal(script)
	if err != nil {
		f.unreadable("%v", err)
	}
	return data
}

// sceneReader reads the steps of a scene. Its pattern is nil if it is broken.
type sceneReader struct{ pattern *regexp.Regexp }

func readScene(f field) scripted.Scene {
	var scene scripted.Scene
	when, ok := f.get("when")
	if ok {
		scene.When = when.text()
	}
	r := sceneReader{compileWhen(when, scene)}
	f.mapping(keys{
		"when":  func(field) {}, // read first, for its groups
		"say":   func(f field) { scene.Steps = []scripted.Step{{Say: r.text(f)}} },
		"steps": func(f field) { scene.Steps = r.steps(f) },
	})
	_, hasSay := f.get("say")
	_, hasSteps := f.get("steps")
	if f.node.Kind == yaml.MappingNode && (len(scene.Steps) == 0 || hasSay && hasSteps) {
		f.lint("a scene needs either say or steps")
	}
	return scene
}

// compileWhen returns a scene's pattern, or nil after a problem with it.
func compileWhen(f field, scene scripted.Scene) *regexp.Regexp {
	if err := schema.CheckPattern(scene.When); err != nil && f.pushing() {
		f.lint("%.200v", err) // quotes the pattern as its author wrote it
		return nil
	}
	pattern, err := scene.Pattern()
	if err != nil {
		f.unreadable("%.200v", err)
	}
	return pattern
}

func (r sceneReader) steps(f field) []scripted.Step {
	var steps []scripted.Step
	items := f.list()
	for i, item := range items {
		step := r.step(item)
		switch {
		case len(step.Calls) > 0 || item.node.Kind != yaml.MappingNode:
		case step.Say == "":
			item.lint("a step needs say, call or calls")
		case step.OnError != "" || step.IgnoreErrors:
			item.lint("on_error and ignore_errors belong on the step that makes the call")
		case i < len(items)-1 || step.Repeat > 1:
			item.lint("a step with no call ends the turn, so nothing can follow it")
		}
		steps = append(steps, step)
	}
	return steps
}

func (r sceneReader) step(f field) scripted.Step {
	var s scripted.Step
	addCall := func(f field) { s.Calls = append(s.Calls, r.call(f)) }
	f.mapping(keys{
		"say":  func(f field) { s.Say = r.text(f) },
		"call": addCall,
		"calls": func(f field) {
			for _, item := range f.list() {
				addCall(item)
			}
		},
		"on_error":      func(f field) { s.OnError = r.text(f) },
		"ignore_errors": func(f field) { s.IgnoreErrors = f.bool() },
		"pace":          func(f field) { s.Pace = f.duration(maxToolTimeout) },
		"delay":         func(f field) { s.Delay = f.duration(maxToolTimeout) },
		"repeat":        func(f field) { s.Repeat = f.count(maxLimit) },
	})
	if s.OnError != "" && s.IgnoreErrors {
		f.lint("on_error is never said with ignore_errors; keep one")
	}
	return s
}

func (r sceneReader) call(f field) scripted.Call {
	var c scripted.Call
	f.mapping(keys{
		"tool": func(f field) { c.Tool = f.text() },
		"input": func(f field) {
			c.Input = f.json()
			r.check(f, string(c.Input))
		},
	}, "tool")
	return c
}

func (r sceneReader) text(f field) string {
	text := f.text()
	r.check(f, text)
	return text
}

func (r sceneReader) check(f field, text string) {
	if r.pattern == nil {
		return
	}
	if err := scripted.CheckText(text, r.pattern); err != nil {
		f.lint("%.200v", err)
	}
}
