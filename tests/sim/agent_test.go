package sim

import (
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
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

// The built-in tools.
const tasks, readResult = "tasks", "read_result"

// agentHead is what the root and its sub-agents have in common.
func (w *world) agentHead(instructions string) string {
	head := fmt.Sprintf("model: {provider: simulated, context_window: %d}\ninstructions: %s", w.agent.window, instructions) + agentTools
	if !w.agent.forest.grows() {
		return head + "\nbuiltins: [tasks]"
	}
	return head + `
  - {name: sign, client: true, result_timeout: 2m}
builtins: [tasks, ask_user]
subagents: [deputy, runner]`
}

func (w *world) agentFiles(instructions string) agent.Files {
	text, allowed := w.agentHead(instructions), "label, mail"
	if f := w.agent.forest; f.grows() {
		text += fmt.Sprintf("\nlimits: {pending_approvals: %d, tokens: %d, depth: %d}", f.pending, f.tokens, maxDepth)
		allowed += ", sign"
	}
	text += fmt.Sprintf("\npolicy: {allow: [%s], ask: [refund], deny: [wipe], approval_timeout: %s}", allowed, approvalTimeout)
	return agent.Files{"agent.yaml": []byte(text)}
}

const agentTools = `
tools:
  - {name: look, go: true, read_only: true}
  - {name: label, go: true, idempotent: true}
  - {name: mail, go: true}
  - {name: refund, go: true}
  - {name: resize, go: true, idempotent: true}
  - {name: wipe, go: true}`

// tools is what the checks take agentTools to mean.
var tools = map[string]struct{ readOnly, idempotent bool }{
	"look":   {readOnly: true, idempotent: true},
	"label":  {idempotent: true},
	"mail":   {},
	"refund": {},
	"resize": {idempotent: true},
	"wipe":   {},
}

// gated and forbidden are what the checks take the policies to mean. The root's
// default, which gates resize, is not inherited.
func (l *life) gated(name string) bool {
	return name == "refund" || name == "resize" && l.parent == nil || name == "label" && l.under(deputy)
}

func (l *life) forbidden(name string) bool {
	return name == "wipe" || name == "resize" && l.under(deputy)
}

// agentLog is how a seed sets up its agent, and what the model and the tools have seen.
type agentLog struct {
	window      int
	hasSource   bool
	forest      forest
	lacksRunner bool
	extensions  []engine.Option

	requests []*modelRequest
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
	if w.agent.hasSource {
		options = append(options, engine.WithContext(w.source))
	}
	return append(options, w.agent.extensions...)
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
		switch {
		case w.chance(0.1):
			run.result = toolError
		case w.chance(0.004):
			run.result += bulk
		case w.chance(0.15):
			run.result += bulk[:pick(w, 600, 3000)]
		}
		return nil
	}
	if err := w.gate(ctx, finish); err != nil {
		return tool.Result{}, err
	}
	return tool.Result{Content: run.result, IsError: run.result == toolError}, nil
}
