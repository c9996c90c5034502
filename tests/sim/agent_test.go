package sim

import (
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
)

const (
	agentName       = "clerk"
	approvalTimeout = 3 * time.Minute
	unknownOutcome  = "Outcome unknown"
	toolError       = "out of stock"
)

var agentFiles = agent.Files{"agent.yaml": []byte(`
model: {provider: simulated}
tools:
  - {name: look, go: true, read_only: true}
  - {name: label, go: true, idempotent: true}
  - {name: mail, go: true}
  - {name: refund, go: true}
  - {name: resize, go: true, idempotent: true}
  - {name: wipe, go: true}
policy:
  allow: [label, mail]
  deny: [wipe]
  approval_timeout: ` + approvalTimeout.String())}

// tools is what the checks take agentFiles to mean.
var tools = map[string]struct{ readOnly, idempotent, gated, forbidden bool }{
	"look":   {readOnly: true, idempotent: true},
	"label":  {idempotent: true},
	"mail":   {},
	"refund": {gated: true},
	"resize": {gated: true, idempotent: true},
	"wipe":   {forbidden: true},
}

// agentLog is what the model and the tools have seen.
type agentLog struct {
	requests [][]model.Message
	runs     []*toolRun
}

// toolRun is one start of a tool.
type toolRun struct {
	tool.Call
	at     time.Time
	result string // empty until it has finished
}

func (w *world) agentOptions() []engine.Option {
	options := []engine.Option{engine.WithProvider("simulated", model.ProviderFunc(w.complete))}
	for name := range tools {
		options = append(options, engine.WithTool(tool.Tool{Name: name, Run: w.runTool}))
	}
	return options
}

func (w *world) complete(ctx context.Context, req model.Request) (model.Reply, error) {
	takes, err := fetch(ctx, w, acts, "model is asked", func() (time.Duration, error) {
		w.agent.requests = append(w.agent.requests, req.Messages)
		return w.upTo(pick(w, 100*time.Millisecond, 100*time.Millisecond, 3*time.Second)), nil
	})
	if err != nil {
		return model.Reply{}, err
	}
	var reply model.Message
	err = w.gate(ctx, &op{kind: acts, name: "model replies", takes: takes, effect: func() error {
		switch {
		case w.strikes(modelBusy, 12):
			return &model.Error{Kind: model.Busy, Message: string(modelBusy), RetryAfter: pick(w, 0, 2*time.Second, 90*time.Second)}
		case w.strikes(modelDown, 18):
			return &model.Error{Kind: model.Transient, Message: string(modelDown)}
		}
		reply = w.improvise(req.Messages)
		return nil
	}})
	if err != nil {
		return model.Reply{}, err
	}
	return model.Reply{Message: reply, Stop: model.Finished}, nil
}

// improvise makes up a reply. Asked twice it says two different things, and like
// some real models it numbers its calls from 0 each time.
func (w *world) improvise(conversation []model.Message) model.Message {
	reply := model.Message{Role: model.Assistant}
	call := func(name, input string) {
		reply.Calls = append(reply.Calls, model.Call{ID: fmt.Sprint("c", len(reply.Calls)), Name: name, Input: input})
	}
	var prompt string
	var steps int
	var last []model.Call
	var unknown []model.Call
	for _, m := range conversation {
		switch m.Role {
		case model.User:
			prompt, steps, unknown = m.Text(), 0, nil
		case model.Assistant:
			steps, last, unknown = steps+1, m.Calls, nil
		case model.Tool:
			i := slices.IndexFunc(last, func(c model.Call) bool { return c.ID == m.CallID })
			if i >= 0 && strings.Contains(m.Text(), unknownOutcome) {
				unknown = append(unknown, last[i])
			}
		}
	}
	switch {
	case len(unknown) > 0 && w.chance(0.5):
		call(unknown[0].Name, unknown[0].Input)
	case steps < 3 && w.chance(0.75/float64(steps*steps+1)):
		for range pick(w, 1, 1, 2, 3) {
			name := pick(w, "look", "look", "label", "label", "mail", "mail", "mail", "refund", "refund", "refund", "resize", "wipe")
			call(name, fmt.Sprintf(`{"for":%q,"n":%d}`, prompt, w.rng.Uint32()))
		}
	default:
		reply.Parts = model.TextParts(fmt.Sprintf("answer %d to %s", w.rng.Uint32(), prompt))
	}
	return reply
}

// bulk is enough to send a commit to a blob, and to bring on a snapshot.
var bulk = func() string {
	noise := make([]byte, 50<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	return base64.StdEncoding.EncodeToString(noise)
}()

// runTool passes the gate twice, so that a crash can come before, inside or
// after the call.
func (w *world) runTool(ctx context.Context, call tool.Call) (tool.Result, error) {
	run, name := &toolRun{Call: call}, call.Name+" "+call.ID
	finish := &op{kind: acts, name: "finish " + name}
	err := w.gate(ctx, &op{kind: acts, name: "begin " + name, effect: func() error {
		run.at = time.Now()
		w.agent.runs = append(w.agent.runs, run)
		finish.takes = w.upTo(pick(w, 50*time.Millisecond, 50*time.Millisecond, 4*time.Second))
		if w.strikes(toolHangs, 5) {
			finish.takes = w.upTo(time.Minute)
			// Two calls that outstay one deadline would be given up on in a random order.
			finish.deaf = w.chance(0.5) && !slices.ContainsFunc(invocationOf(ctx).waiting, func(o *op) bool { return o.deaf })
		}
		return nil
	}})
	if err != nil {
		return tool.Result{}, err
	}
	finish.effect = func() error {
		if w.strikes(toolReplyLost, 10) {
			return fmt.Errorf("%s: %w", toolReplyLost, tool.ErrOutcomeUnknown)
		}
		run.result = fmt.Sprintf("receipt %d", w.rng.Uint32())
		if w.chance(0.1) {
			run.result = toolError
		} else if w.chance(0.004) {
			run.result += bulk
		}
		return nil
	}
	if err := w.gate(ctx, finish); err != nil {
		return tool.Result{}, err
	}
	return tool.Result{Content: run.result, IsError: run.result == toolError}, nil
}
