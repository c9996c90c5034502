// Package handler holds the five Lambda handlers. They decode events, call the
// engine, and tell Lambda what to deliver again; every rule is the engine's.
package handler

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/server/pulse"
)

// DefaultLease is how long a dead worker holds up its branch.
const DefaultLease = 30 * time.Second

// Handlers serves the functions that queues and the clock invoke. API is the
// fifth.
type Handlers struct {
	Engine *engine.Engine
	// Queues needs the queue that feeds each handler in use, and for Turn and
	// Approval its dead-letter queue.
	Queues queue.Set
	// Pulse, if set, is told of each sweep that succeeds.
	Pulse *pulse.Pulse
	// Lease defaults to DefaultLease.
	Lease time.Duration
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

func (h *Handlers) log() *slog.Logger {
	return cmp.Or(h.Logger, slog.Default())
}
