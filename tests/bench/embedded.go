//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/host/stack"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/tests/bench/workload"
)

// embedded is the deployment of "tarry dev", called without HTTP.
type embedded struct {
	*stack.Stack
	workload.Model
}

// serveEmbedded takes a process's commands, and three more:
//
//	queue SESSIONS   sends each a turn through the queue, and waits until all are complete
//	wait SESSIONS    the same, until all wait for an approval
//	sweep TIMES
//
// With BENCH_PROFILE set to a file, it writes a CPU profile when its input ends.
func serveEmbedded(ctx context.Context, dir string) {
	e := new(embedded)
	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	e.Stack = must(stack.Open(ctx, stack.Config{DataDir: dir, Logger: quiet, Options: e.Options()}))
	check(workload.PushAgents(ctx, e.Engine))
	go func() { check(e.Work(ctx)) }()
	if path := os.Getenv("BENCH_PROFILE"); path != "" {
		check(pprof.StartCPUProfile(must(os.Create(path))))
		defer pprof.StopCPUProfile()
	}
	fmt.Println(0)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println(e.Extended) {
		var command string
		var n, turns int
		_, _ = fmt.Sscan(lines.Text(), &command, &n, &turns) // only "turns" has both
		switch command {
		case "turns":
			e.talk(ctx, n, turns)
		case "changing":
			e.Comparing = true
			for i := range n {
				req := workload.Request()
				req.Context = fmt.Appendf(nil, `[{"type": "cart", "title": "Cart", "content": "The cart holds %d items."}]`, i)
				e.take(ctx, "s", req)
			}
		case "queue":
			e.flood(ctx, n, "allow", "turn.completed")
		case "wait":
			e.flood(ctx, n, "ask", "approval.requested")
		case "sweep":
			for range n {
				check(e.Engine.Sweep(ctx))
			}
		default:
			log.Panicf("there is no command %q", command)
		}
	}
}

func (e *embedded) talk(ctx context.Context, sessions, turns int) {
	var all sync.WaitGroup
	for session := range sessions {
		all.Go(func() {
			for range turns {
				e.take(ctx, fmt.Sprint("s", session), workload.Request())
			}
		})
	}
	all.Wait()
}

func (e *embedded) take(ctx context.Context, session string, req engine.TurnRequest) {
	caller, ref := engine.Caller{Tenant: "default"}, engine.Ref{Session: session}
	turn := must(e.Engine.Send(ctx, caller, ref, req))
	if turn = must(e.Engine.Turn(ctx, caller, ref, turn.ID, 20*time.Second)); len(turn.Output) != workload.AnswerSize {
		log.Panicf("the turn went wrong: %+v", turn)
	}
}

func (e *embedded) flood(ctx context.Context, sessions int, agent, until string) {
	var producers sync.WaitGroup
	const parallel = 50
	for first := range parallel {
		producers.Go(func() {
			for i := first; i < sessions; i += parallel {
				session := fmt.Sprint("s", i)
				check(e.Queues.Turns.Send(ctx, queue.Message{Group: session, Body: workload.Message(session, agent)}))
			}
		})
	}
	producers.Wait()
	for heard := 0; heard < sessions; {
		heard += hear(ctx, e.Queues, until)
	}
}
