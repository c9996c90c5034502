package isolate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tarry-run/tarry/internal/js/pack"
)

const (
	maxCalls = 1000
	// maxOpenCalls may be with the Host at once. The wrapper queues the rest.
	maxOpenCalls = 8
	maxLogLines  = 200
	maxLogChars  = 4000
)

var errProtocol = errors.New("stopped: the isolate broke its protocol")

// An invocation is the parent's side of one run of a package.
type invocation struct {
	pack.Invocation
	logger *slog.Logger
	proc   *process

	calls, lines int
	open         atomic.Int32
	hosts        sync.WaitGroup
	panicked     atomic.Pointer[any]
}

// invoke returns the envelope that the package answers with.
func (p *Pool) invoke(ctx context.Context, in pack.Invocation, mode string, envelope any) ([]byte, error) {
	frames, err := request(in.Package, mode, envelope)
	if err != nil {
		return nil, err
	}
	v := &invocation{Invocation: in, logger: p.logger}
	defer v.waitForHost() // last, when the process and its place are free
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.closed, func() { cancel(errClosed) })()
	leave, err := p.admit(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	if v.proc, err = p.begin(ctx, frames); err != nil {
		return nil, err
	}

	limit := in.Package.Deadline()
	ctx, stop := context.WithTimeoutCause(ctx, limit, fmt.Errorf("stopped at its deadline of %d ms", limit.Milliseconds()))
	defer stop()
	spare := context.AfterFunc(ctx, v.proc.kill)
	last, err := v.converse(context.WithValue(ctx, depthKey{}, depthOf(ctx)+1))
	if spare() && err == nil && last.kind != kindBroken {
		p.release(v.proc)
	} else {
		v.proc.stop()
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, errProtocol):
		return nil, err
	case err != nil:
		return nil, v.proc.death()
	case last.kind != kindDone:
		return nil, fmt.Errorf("%.*s", maxLogChars, last.body)
	}
	return last.body, nil
}

// converse serves the child until it sends an outcome.
func (v *invocation) converse(ctx context.Context) (frame, error) {
	for {
		f, err := readFrame(v.proc.out)
		if err != nil {
			return f, err
		}
		switch {
		case f.kind == kindLog && v.lines <= maxLogLines:
			v.lines++
			v.logger.Log(ctx, slog.Level(f.id)+slog.LevelDebug, "package console", "package", v.Package.ID,
				"tenant", v.Tenant, "session", v.SessionID, "turn", v.TurnID, "text", string(f.body))
		case f.kind == kindCall && v.open.Add(1) <= maxOpenCalls:
			v.calls++
			nth := v.calls
			v.hosts.Go(func() { v.answer(ctx, f, nth) })
		case f.kind == kindBroken, (f.kind == kindDone || f.kind == kindThrew) && v.open.Load() == 0:
			return f, nil
		default:
			return f, errProtocol
		}
	}
}

func (v *invocation) answer(ctx context.Context, call frame, nth int) {
	defer func() {
		if cause := recover(); cause != nil {
			v.panicked.Store(&cause)
			v.proc.kill()
		}
	}()
	body, err := v.callHost(ctx, call.body, nth)
	if err != nil {
		body, _ = json.Marshal(map[string]string{"status": "unavailable", "reason": err.Error()})
	}
	if ctx.Err() == nil { // or the package might outrun the kill, and seem to have finished
		v.open.Add(-1)
		_ = v.proc.send(frame{kindReply, call.id, body}) // converse notices a dead child
	}
}

func (v *invocation) callHost(ctx context.Context, call []byte, nth int) ([]byte, error) {
	name, args, _ := bytes.Cut(call, []byte(" "))
	capability := string(name)
	if err := v.Package.Allow(capability, args); err != nil {
		return nil, err
	}
	switch {
	case nth > maxCalls:
		return nil, fmt.Errorf("an invocation may make %d calls", maxCalls)
	case v.Host == nil:
		return nil, fmt.Errorf("%s is not available here", capability)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	value, err := v.Host(ctx, capability, args)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(value)
	if len(body) > maxFrameBytes {
		return nil, errTooLarge
	}
	return body, err
}

// waitForHost also raises a Host's panic where the caller can recover from it.
func (v *invocation) waitForHost() {
	v.hosts.Wait()
	if cause := v.panicked.Load(); cause != nil {
		panic(*cause)
	}
}

func request(p pack.Package, mode string, envelope any) ([]frame, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	body, err := json.Marshal(map[string]any{
		"mode": mode, "packageId": p.ID, "file": p.File(), "grants": append([]string{}, p.Grants...), "envelope": envelope,
	})
	if err != nil {
		return nil, err
	}
	if len(body) > maxFrameBytes {
		return nil, errTooLarge
	}
	source := p.File() + "\x00" + strings.TrimPrefix(p.Source, "\uFEFF")
	return []frame{{kind: kindSource, body: []byte(source)}, {kind: kindInvoke, body: body}}, nil
}
