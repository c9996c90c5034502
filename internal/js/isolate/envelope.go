package isolate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tarry-run/tarry/internal/js/pack"
	"github.com/tarry-run/tarry/internal/strictjson"
)

const schemaVersion = 1

var errLongResult = fmt.Errorf("the result is over the limit of %d characters", pack.MaxResultChars)

// Health implements pack.Runtime.
func (p *Pool) Health(ctx context.Context, pkg pack.Package) (pack.Health, error) {
	data, err := p.invoke(ctx, pack.Invocation{Package: pkg}, "health", map[string]any{"schemaVersion": schemaVersion})
	if err != nil {
		return pack.Health{}, blame(pkg, err)
	}
	health, err := decodeHealth(data, pkg.ID)
	return health, blame(pkg, err)
}

// Tool implements pack.Runtime.
func (p *Pool) Tool(ctx context.Context, in pack.Invocation, name string, input json.RawMessage) (pack.Result, error) {
	envelope := envelopeOf(in)
	envelope["tool"], envelope["input"] = name, input
	data, err := p.invoke(ctx, in, "tool", envelope)
	if err != nil {
		return pack.Result{}, blame(in.Package, err)
	}
	result, err := decodeResult(data)
	if err == nil && utf8.RuneCountInString(result.Content) > pack.MaxResultChars {
		result = pack.Result{Content: errLongResult.Error(), IsError: true}
	}
	if result.IsError {
		result.Content = blame(in.Package, errors.New(result.Content)).Error()
	}
	return result, blame(in.Package, err)
}

// Hook implements pack.Runtime.
func (p *Pool) Hook(ctx context.Context, in pack.Invocation, event string, payload any) (json.RawMessage, error) {
	envelope := envelopeOf(in)
	envelope["event"], envelope["payload"] = event, payload
	data, err := p.invoke(ctx, in, "hook", envelope)
	if err != nil {
		return nil, blame(in.Package, err)
	}
	replacement, err := decodeReplacement(data)
	return replacement, blame(in.Package, err)
}

func envelopeOf(in pack.Invocation) map[string]any {
	return map[string]any{
		"schemaVersion": schemaVersion, "botId": in.BotID, "sessionId": in.SessionID, "runId": in.RunID,
		"turnId": in.TurnID, "generationId": in.GenerationID, "deadlineMs": in.Package.Deadline().Milliseconds(),
	}
}

// blame names the package and its file, unless err starts with a place in it.
func blame(p pack.Package, err error) error {
	switch {
	case err == nil:
		return nil
	case strings.HasPrefix(err.Error(), p.File()+":"):
		return fmt.Errorf("package %s: %w", p.ID, err)
	}
	return fmt.Errorf("package %s: %s: %w", p.ID, p.File(), err)
}

func decodeHealth(data []byte, id string) (pack.Health, error) {
	var ok bool
	var packageID string
	var contract int
	var tools []json.RawMessage
	var h pack.Health
	err := decodeEnvelope(data, fields{"ok": &ok, "packageId": &packageID, "contractVersion": &contract, "tools": &tools, "hooks": &h.Hooks})
	if err != nil {
		return pack.Health{}, err
	}
	if !ok || packageID != id || contract != pack.ContractVersion {
		return pack.Health{}, errProtocol
	}
	h.Tools = make([]pack.Tool, len(tools))
	for i, raw := range tools {
		t := &h.Tools[i]
		err := decodeExactly(raw, fields{"name": &t.Name, "description": &t.Description, "inputSchema": &t.InputSchema, "idempotent": &t.Idempotent})
		if err != nil {
			return pack.Health{}, fmt.Errorf("tools[%d]: %w", i, err)
		}
	}
	if err := h.Check(); err != nil {
		return pack.Health{}, err
	}
	return h, nil
}

func decodeResult(data []byte) (pack.Result, error) {
	var r pack.Result
	if err := decodeEnvelope(data, fields{"content": &r.Content, "isError": &r.IsError}); err != nil {
		return pack.Result{}, err
	}
	return r, nil
}

func decodeReplacement(data []byte) (json.RawMessage, error) {
	var status string
	if decodeEnvelope(data, fields{"status": &status}) == nil && status == "unchanged" {
		return nil, nil
	}
	var replacement json.RawMessage
	switch err := decodeEnvelope(data, fields{"status": &status, "replacement": &replacement}); {
	case err != nil:
		return nil, err
	case status != "replaced":
		return nil, errProtocol
	case utf8.RuneCount(replacement) > pack.MaxResultChars:
		return nil, errLongResult
	}
	return replacement, nil
}

// fields maps each key of an object to the variable that takes its value.
type fields map[string]any

func decodeEnvelope(data []byte, want fields) error {
	var version int
	want["schemaVersion"] = &version
	if err := decodeExactly(data, want); err != nil {
		return fmt.Errorf("read its answer: %w", err)
	}
	if version != schemaVersion {
		return fmt.Errorf("read its answer: unknown schemaVersion %d", version)
	}
	return nil
}

// decodeExactly refuses a key that is missing, extra, repeated or of the wrong type.
func decodeExactly(data []byte, want fields) error {
	var have map[string]json.RawMessage
	if err := strictjson.Decode(data, &have); err != nil {
		return err
	}
	keys := slices.Sorted(maps.Keys(want))
	for _, key := range slices.Sorted(maps.Keys(have)) {
		if want[key] == nil {
			return fmt.Errorf("unknown key %.64q: the keys are %s", key, strings.Join(keys, ", "))
		}
	}
	for _, key := range keys {
		if have[key] == nil {
			return fmt.Errorf("%s is missing", key)
		}
		if raw, ok := want[key].(*json.RawMessage); ok {
			*raw = have[key]
		} else if err := strictjson.Decode(have[key], want[key]); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}
