package compat

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tarry-run/tarry/engine"
)

// messages is the content of messages.yaml.
type messages struct {
	Agent, Wake object
	Tries       map[string]trySample
}

type trySample struct {
	After, Turn, Approval object
	// Refused marks a message whose dead letter is the promise.
	Vary, Refused bool
}

func messageSamples(t *testing.T, dir string) messages {
	return fromYAML[messages](t, read(t, dir, "messages.yaml"))
}

// try is one message, in a session of its own.
type try struct {
	trySample
	outcome
	subject, function string
	body              any
	// whole is the try that this one lacks a field of.
	whole *try
	// approval is the id of the one that After asked for.
	approval string
}

// expand returns the tries by the id of their session and message.
func (m messages) expand() map[string]*try {
	tries := map[string]*try{}
	add := func(x try) *try {
		x.values = map[string]string{}
		tries[fmt.Sprintf("try-%03d", len(tries))] = &x
		return &x
	}
	for _, name := range slices.Sorted(maps.Keys(m.Tries)) {
		x := try{trySample: m.Tries[name], subject: name, function: "turn", body: m.Tries[name].Turn}
		if x.Approval != nil {
			x.function, x.body = "approval", x.Approval
		}
		if x.whole = add(x); x.Vary {
			for path, lacking := range withoutEach(x.body) {
				x.subject, x.body = name+without+path[1:], lacking
				add(x)
			}
		}
	}
	return tries
}

// echoed lists the fields of a notification that show how a message was understood.
var echoed = []string{
	"tenant", "agent", "metadata", "metadata.order", "title", "body",
	"turn.id", "turn.branch", "turn.status", "turn.output_json", "turn.output_json.ok", "turn.error.code", "turn.joined_turn_id",
	"approval.status", "approval.decided_by", "approval.reason", "approval.remembered", "approval.edited_input.amount",
	"request.kind", "request.tool", "request.input.amount",
}

func queueFacts(t *testing.T, dir string, d deployment) string {
	all, m := facts{}, messageSamples(t, dir)
	describeNotification(t, all)
	tries := m.expand()
	batch := func(body func(*try) any) (batch []message) {
		for _, id := range slices.Sorted(maps.Keys(tries)) {
			if body := body(tries[id]); body != nil {
				batch = append(batch, message{id: id, body: strings.NewReplacer("$ID", id, "$APPROVAL", tries[id].approval).Replace(toJSON(body))})
			}
		}
		return batch
	}

	d.send(t, "turn", batch(func(x *try) any { return when(x.After != nil, x.After) }))
	runWakes(t, all, d, m.Wake)
	for _, n := range d.take(t, "notifications") {
		body := fromJSON[object](t, n.body)
		if x := tries[at[string](body, "session_id")]; x != nil {
			x.approval = at[string](body, "approval", "id")
		}
	}

	for _, function := range []string{"turn", "approval"} {
		for _, id := range d.send(t, function, batch(func(x *try) any { return when(x.function == function, x.body) })) {
			tries[id].refusal = "it failed, and would come again"
		}
	}
	runWakes(t, all, d, m.Wake)
	for _, n := range d.take(t, "notifications") {
		body, fields := fromJSON[object](t, n.body), map[string]string{}
		id, kind := at[string](body, "session_id"), at[string](body, "type")
		for name, value := range n.attributes {
			all.add("notification "+kind, "attribute "+name, value)
		}
		flatten(fields, "", body)
		for _, name := range echoed {
			if value, ok := fields[name]; ok && tries[id] != nil {
				tries[id].values[kind+" "+name] = strings.ReplaceAll(value, id, "$ID")
			}
		}
	}
	for _, letter := range slices.Concat(d.take(t, "turns-dead.fifo"), d.take(t, "approvals-dead")) {
		for name := range letter.attributes {
			all.add("dead letter", "attribute", name)
		}
		if x, code := tries[letter.attributes["tarry-message-id"]], letter.attributes["tarry-code"]; x != nil && x.Refused {
			x.values["tarry-code"] = code
		} else if x != nil {
			x.refusal = cmp.Or(letter.attributes["tarry-reason"], "it was dead-lettered")
		}
	}

	for _, x := range tries {
		whole := cmp.Or(x.whole, &try{})
		all.addOutcome(x.subject, x.outcome, whole.subject, whole.outcome)
	}
	return all.String()
}

func when(condition bool, value any) any {
	if condition {
		return value
	}
	return nil
}

// describeNotification covers the fields that no sample brings out.
func describeNotification(t *testing.T, all facts) {
	registry := huma.NewMapRegistry("#/", huma.DefaultSchemaNamer)
	schema := registry.Schema(reflect.TypeFor[engine.Notification](), true, "")
	newSchemas(all, received, fromJSON[object](t, toJSON(registry.Map()))).describe("notification", fromJSON[object](t, toJSON(schema)))
}

// runWakes describes the wakes that are queued, and runs each in the sample's form.
func runWakes(t *testing.T, all facts, d deployment, sample object) {
	var batch []message
	for _, wake := range d.take(t, "runs.fifo") {
		body := fromJSON[object](t, wake.body)
		all.add("wake that is sent", "has v", body["v"])
		all.add("wake that is sent", "has journal", fmt.Sprintf("in %d parts", 1+strings.Count(at[string](body, "journal"), "/")))
		batch = append(batch, message{id: wake.id, body: strings.ReplaceAll(toJSON(sample), "$JOURNAL", at[string](body, "journal"))})
	}
	// A wake's unknown fields are ignored, so a known one shows by refusing the wrong type.
	idle := fromJSON[object](t, strings.ReplaceAll(toJSON(sample), "$JOURNAL", "default/inc_none/main"))
	probes := map[string]any{"wake": idle}
	for path, lacking := range withoutEach(idle) {
		probes["wake"+without+path[1:]] = lacking
	}
	for name, body := range probes {
		batch = append(batch, message{id: name, body: toJSON(body)})
	}
	for key := range idle {
		wrong := maps.Clone(idle)
		wrong[key] = true
		batch = append(batch, message{id: key, body: toJSON(wrong)})
	}
	failed := d.send(t, "run", batch)
	for name := range probes {
		if !slices.Contains(failed, name) {
			all.add(name, "is", "handled")
		}
	}
	for key := range idle {
		if slices.Contains(failed, key) {
			all.add("wake", "reads", key)
		}
	}
}

// Editing the messages on their way plays a Tarry that has changed.
func TestQueueBreaksAreFound(t *testing.T) {
	tryEdits(t, factBreaks, func(t *testing.T, e edit) string {
		d := newDeployment(t, samples)
		d.inTransit = e.apply
		return queueFacts(t, samples, d)
	}, []edit{
		{"turn loses a field", `"user":`, `"gone":`, `lost: turn | is | handled (found: refused unknown field "gone"`},
		{"turn loses a value", `"steer"`, `"gone"`, "lost: busy steer | is | handled"},
		{"turn changes a default", `{"id":"second","input":"Hello",`, `{"id":"second","input":"Hello","when_busy":"reject",`, "lost: busy unset | is | handled"},
		{"turn changes a default that the sample spells out", `"stream":true,"user"`, `"stream":true,"tenant":"other","user"`, `lost: turn without tenant | gives turn.completed tenant | "default" (found: "other")`},
		{"decision retypes a field", `"remember":true`, `"remember":"true"`, "lost: approve | is | handled"},
		{"decision ignores a field", `"decided_by":"ops","decision"`, `"decision"`, `lost: approve | gives approval.resolved approval.decided_by | "ops"`},
		{"wake ignores a field", `"returns":`, `"gone":`, "lost: wake | reads | returns"},
		{"wake changes version", `"v":1`, `"v":2`, "lost: wake that is sent | has v | 1"},
		{"notification changes type", `"turn.completed"`, `"turn.done"`, "lost: notification turn.completed"},
		{"notification renames a field", `"output_json":`, `"json":`, "turn.output_json.ok | true"},
	})
}
