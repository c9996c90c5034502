//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

func startEmbedded(dir string) *process {
	return start(nil, must(os.Executable()), "embedded", must(os.MkdirTemp(dir, "")))
}

func onSQLite(_ context.Context, dir string) {
	const sessions, turns = 32, 50
	peer := func(channel string) func() *process {
		return func() *process {
			return startPeer(nil, channel, "sqlite", filepath.Join(must(os.MkdirTemp(dir, "")), "peer.db"))
		}
	}
	t := &table{header: []string{"On SQLite", "LangGraph, plain", "LangGraph, delta", "Tarry"}}
	for _, start := range []func() *process{peer("plain"), peer("delta"), func() *process { return startEmbedded(dir) }} {
		p := start()
		_, took := p.do("turns", sessions, turns)
		t.set(fmt.Sprintf("Turns a second, %d sessions of %d turns", sessions, turns), "%.0f", sessions*turns/took.Seconds())
		p.stop()

		p = start()
		extended, _ := p.do("changing", turns)
		t.set("Requests that extend the one before", "%d of %d", extended, 2*turns-1)
		p.stop()
	}
	t.print()
}

// atScale does each job at a usual size and at ten times that.
func atScale(_ context.Context, dir string) {
	t := &table{header: []string{"Tarry on SQLite", "A tenth", "In full"}}
	for _, divisor := range []int{10, 1} {
		for _, job := range []struct {
			name, command string
			size          int
		}{
			{"10,000 turns in a session", "turns 1", 10_000},
			{"5,000 sessions from the queue at once", "queue", 5_000},
			{"10,000 turns that wait for an approval", "wait", 10_000},
		} {
			p, n := startEmbedded(dir), job.size/divisor
			_, took := p.do(job.command, n)
			t.set(job.name, "%.2f ms each, %.0f MB", ms(took)/float64(n), p.peakMB())
			if job.command == "wait" {
				const sweeps = 10_000
				_, took = p.do("sweep", sweeps)
				t.set("An idle sweep while they wait", "%.3f ms", ms(took)/sweeps)
			}
			p.stop()
		}
	}
	t.print()
}
