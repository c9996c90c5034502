package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/model"
)

// A fragment is one entry of a delta's tool_calls. No field of it can be relied
// on: servers leave out, reuse and change both index and id.
type fragment struct {
	index          string // as written, or empty
	id, name, args string
	extra          gjson.Result
}

// A partialCall is a call whose fragments are still arriving.
type partialCall struct {
	index, id, name string
	args            arguments
	extra           json.RawMessage
	// echoes is the finished call whose name this one repeated without a new
	// id. Only its arguments will tell a second call from the first one again.
	echoes *partialCall
}

// A callList sorts fragments into calls.
type callList struct {
	tools []model.ToolSpec
	calls []*partialCall
}

func (l *callList) addDelta(delta gjson.Result) {
	entries := delta.Get("tool_calls").Array()
	if legacy := delta.Get("function_call"); len(entries) == 0 && legacy.IsObject() {
		entries = append(entries, legacy)
	}
	for _, entry := range entries {
		function := entry.Get("function")
		if !function.IsObject() {
			function = entry
		}
		f := fragment{
			index: entry.Get("index").String(),
			id:    entry.Get("id").String(),
			name:  function.Get("name").Str,
			args:  function.Get("arguments").String(), // an object reads as its JSON
			extra: entry.Get("extra_content"),
		}
		if f.id == "null" { // Mistral's default
			f.id = ""
		}
		l.add(f)
	}
}

func (l *callList) add(f fragment) {
	c := l.candidate(f)
	if c == nil || !l.continues(c, f) {
		next := &partialCall{index: f.index}
		if c != nil && c.name == f.name && !differ(c.id, f.id) {
			next.echoes = c
		}
		c = next
		l.calls = append(l.calls, c)
	}
	c.id = cmp.Or(c.id, f.id)
	if strings.HasPrefix(f.name, c.name) {
		c.name = f.name
	} else {
		c.name += f.name
	}
	c.args.add(f.args)
	if f.extra.IsObject() {
		c.extra = json.RawMessage(f.extra.Raw)
	}
}

// candidate returns the call that f would belong to unless it starts its own.
func (l *callList) candidate(f fragment) *partialCall {
	sameID := func(c *partialCall) bool { return f.id != "" && c.id == f.id }
	sameIndex := func(c *partialCall) bool { return !differ(c.index, f.index) }
	for _, matches := range []func(*partialCall) bool{
		func(c *partialCall) bool { return sameIndex(c) && sameID(c) },
		sameIndex,
		// Arguments may come under an index that no name was given for.
		func(c *partialCall) bool {
			return f.name == "" && f.args != "" && !differ(c.id, f.id) && !c.args.closed()
		},
	} {
		for _, c := range slices.Backward(l.calls) {
			if matches(c) {
				return c
			}
		}
	}
	return nil
}

func (l *callList) continues(c *partialCall, f fragment) bool {
	switch newID := differ(c.id, f.id); {
	case f.name == "" || c.name == "":
		return !newID || !c.args.closed()
	case f.name == c.name && newID:
		return !c.args.closed() && f.args != "" && !isObject(f.args)
	case f.name == c.name:
		return !c.args.closed()
	default: // the rest of a name, or another call's
		twoNames := l.known(c.name) && l.known(f.name) && !l.known(c.name+f.name)
		return !newID && c.args.empty() && !twoNames
	}
}

// whole returns the calls, and their extra_content by position.
func (l *callList) whole() ([]model.Call, map[int]json.RawMessage) {
	var calls []model.Call
	extras := map[int]json.RawMessage{}
	for _, c := range l.calls {
		if c.name == "" && c.args.empty() {
			continue
		}
		input := c.args.input()
		if first := c.echoes; first != nil {
			identified := first.id != "" || first.echoes != nil && first.echoes.id != ""
			if input == "" || identified && sameJSON(first.args.input(), input) {
				continue
			}
			if last := len(calls) - 1; identified && calls[last].ID == first.id && calls[last].Input == "{}" {
				calls[last].Input = input // the first was a placeholder
				continue
			}
		}
		if c.extra != nil {
			extras[len(calls)] = c.extra
		}
		calls = append(calls, model.Call{ID: c.id, Name: l.toolName(c.name), Input: input})
	}
	return calls, extras
}

// toolName drops the template's markup that some servers leave on a name.
func (l *callList) toolName(name string) string {
	bare, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(name), "functions."), "<|")
	if l.known(bare) {
		return bare
	}
	return name
}

func (l *callList) known(name string) bool {
	return slices.ContainsFunc(l.tools, func(t model.ToolSpec) bool { return t.Name == name })
}

// differ reports whether a and b are both given and unequal.
func differ(a, b string) bool { return a != "" && b != "" && a != b }
