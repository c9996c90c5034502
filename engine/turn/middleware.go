package turn

import (
	"context"
	"slices"

	"github.com/tarry-run/tarry/engine/model"
)

// Middleware wraps every turn of every agent, children's too. Either function
// may be nil, and each has 30 seconds.
type Middleware struct {
	Name string
	// Before runs in the order of registration, before the turn starts. What it
	// changes is committed, so a resumed turn does not run it again. An error
	// refuses the turn, which fails with that error's text.
	Before func(ctx context.Context, turn *Context) error
	// After runs in reverse order once the turn has ended, however it ended, and
	// at least once. It can change nothing.
	After func(ctx context.Context, turn Context, outcome Outcome)
}

// Context is a turn as middleware and guards see it. Its fields may be changed
// by Before; what its methods return may not.
type Context struct {
	Input []model.Part
	State State
	// Mode, if changed, is that of the first step. A steer joins a turn that
	// already has its State and Mode, so only its Input counts.
	Mode Mode

	identity Identity
}

// Identity is the part of a Context that is read-only.
type Identity struct {
	Manifest         Manifest
	Branch, Turn     string
	PendingApprovals []string
}

// NewContext returns a Context with no input, as for a test of middleware. The
// engine takes back only the fields of those that it makes.
func NewContext(id Identity) *Context {
	id.PendingApprovals = slices.Clone(id.PendingApprovals)
	return &Context{State: NewState(), Mode: Explore, identity: id}
}

// Manifest returns the session's fixed facts.
func (c Context) Manifest() Manifest { return c.identity.Manifest }

// Branch returns the name of the turn's branch.
func (c Context) Branch() string { return c.identity.Branch }

// ID returns the turn's id.
func (c Context) ID() string { return c.identity.Turn }

// PendingApprovals returns the ids of the approvals that are open on the branch.
func (c Context) PendingApprovals() []string { return slices.Clone(c.identity.PendingApprovals) }

// Outcome is how a turn ended.
type Outcome struct {
	// Status is completed, failed or cancelled.
	Status string
	Output string
	// ErrorCode and ErrorMessage are set if it failed.
	ErrorCode, ErrorMessage string
	Usage                   model.Usage
}
