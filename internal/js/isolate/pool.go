// Package isolate runs JavaScript packages in QuickJS, in child processes of
// this same program. A process is used again, and a VM never is.
package isolate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"sync"

	"github.com/tarry-run/tarry/internal/js/pack"
	"github.com/tarry-run/tarry/internal/room"
)

const (
	maxRunning = 32
	maxNested  = 32
	// A function keeps hostMiB for the program itself, and an isolate whose heap is
	// full takes isolateMiB.
	hostMiB    = 192
	isolateMiB = 80
	maxIdle    = 4
	// maxUses retires a process, in case its VMs leave memory behind.
	maxUses = 1000
)

var errClosed = errors.New("stopped: the isolates are shutting down")

// Pool runs packages. It is safe for concurrent use.
type Pool struct {
	logger *slog.Logger
	// places has those of each depth of nesting. An invocation waits only for others
	// of its own depth, and they for deeper ones, so none waits for its caller.
	places [maxNested + 1]chan struct{}
	closed context.Context
	close  context.CancelFunc
	busy   sync.WaitGroup

	mu   sync.Mutex
	idle []*process
}

var _ pack.Runtime = (*Pool)(nil)

// New returns a pool, which starts nothing until it is used. What packages write
// to their console goes to logger, or nowhere if that is nil.
func New(logger *slog.Logger) *Pool {
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	p := &Pool{logger: logger}
	size := poolSize()
	for depth := range p.places {
		p.places[depth] = make(chan struct{}, max(1, size>>depth))
	}
	p.closed, p.close = context.WithCancel(context.Background())
	return p
}

// poolSize returns how many isolates fit in the Lambda function's memory. Anywhere
// else it is maxRunning.
func poolSize() int {
	memory, err := strconv.Atoi(os.Getenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE"))
	if err != nil {
		return maxRunning
	}
	return min(max((memory-hostMiB)/isolateMiB, 1), maxRunning)
}

// Close stops every invocation, and returns when no process is left.
func (p *Pool) Close() {
	p.mu.Lock()
	p.close()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, proc := range idle {
		proc.stop()
	}
	p.busy.Wait()
}

// depthKey marks the context that a Host is given, with the depth of what it invokes.
type depthKey struct{}

func depthOf(ctx context.Context) int {
	depth, _ := ctx.Value(depthKey{}).(int)
	return depth
}

// admit takes a place, which leave gives back. A tool's timeout does not run meanwhile.
func (p *Pool) admit(ctx context.Context) (leave func(), err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if depthOf(ctx) > maxNested {
		return nil, fmt.Errorf("not started: %d packages are already running inside others", maxNested)
	}
	places := p.places[depthOf(ctx)]
	defer room.Pause(ctx)()
	select {
	case places <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed.Err() != nil {
		<-places
		return nil, errClosed
	}
	p.busy.Add(1)
	return func() { <-places; p.busy.Done() }, nil
}

// begin hands an invocation to a process, passing over any that died while idle.
func (p *Pool) begin(ctx context.Context, frames []frame) (*process, error) {
	for proc := p.takeIdle(); proc != nil; proc = p.takeIdle() {
		if proc.begin(ctx, frames) == nil {
			return proc, nil
		}
		proc.stop()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
	proc, err := startProcess()
	if err != nil {
		return nil, fmt.Errorf("start an isolate: %w", err)
	}
	if err := proc.begin(ctx, frames); err != nil {
		proc.stop()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, fmt.Errorf("start an isolate: %w: %w", err, proc.death())
	}
	return proc, nil
}

// takeIdle returns the process that has had longest to prepare its VM.
func (p *Pool) takeIdle() *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	proc := p.idle[0]
	p.idle = p.idle[1:]
	return proc
}

func (p *Pool) release(proc *process) {
	p.mu.Lock()
	keep := p.closed.Err() == nil && len(p.idle) < maxIdle && proc.uses < maxUses
	if keep {
		p.idle = append(p.idle, proc)
	}
	p.mu.Unlock()
	if !keep {
		proc.stop()
	}
}
