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
	// echoes is set if this repeated a finished call's name without a new id.
	// Only its arguments will tell a second call from the first one again.
	echoes bool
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
			next.echoes, next.id = true, cmp.Or(f.id, c.id)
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
	case f.name == c.name && newID: // the next call, unless the id changes with each chunk
		midway := !c.args.empty() || f.args != "" && !isObject(f.args)
		return f.index != "" && midway && !c.args.closed()
	case f.name == c.name: // a nested object can look like the whole, sent again
		return !c.args.closed() || strings.IndexAny(strings.TrimSpace(f.args), ",}") == 0
	default: // the rest of a name, or another call's
		twoNames := f.id == c.id && l.known(c.name) && l.known(f.name) && !l.known(c.name+f.name)
		return !newID && c.args.empty() && !twoNames
	}
}

// whole returns the calls, and their extra_content by position.
func (l *callList) whole() ([]model.Call, map[int]json.RawMessage) {
	var calls []model.Call
	extras := map[int]json.RawMessage{}
	for _, c := range l.calls {
		if c.args.empty() && (c.name == "" || c.echoes) {
			continue
		}
		call := model.Call{ID: c.id, Name: l.toolName(c.name), Input: c.args.input()}
		at := -1
		if c.echoes {
			at = slices.IndexFunc(calls, func(earlier model.Call) bool { return repeats(call, earlier) })
		}
		if at < 0 {
			at, calls = len(calls), append(calls, call)
		} else if calls[at].Input == "{}" {
			calls[at] = call
		}
		if c.extra != nil {
			extras[at] = c.extra
		}
	}
	return calls, extras
}

// repeats reports whether call is earlier sent again, or fills in its
// placeholder. Without ids, equal calls are two calls.
func repeats(call, earlier model.Call) bool {
	return call.ID != "" && call.ID == earlier.ID && call.Name == earlier.Name &&
		(earlier.Input == "{}" || sameJSON(call.Input, earlier.Input))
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
