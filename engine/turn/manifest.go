// Package turn is what Go code that extends a turn is written against.
package turn

import (
	"context"
	"time"

	"github.com/tarry-run/tarry/engine/ledger"
)

// Manifest holds the facts of a session that never change. It has no map or
// slice in it, so whoever is handed one holds a copy.
type Manifest struct {
	Tenant  string
	User    string
	Session string
	Agent   string
	// Metadata is the session's JSON object.
	Metadata string
	// Project is metadata.project, if that is a string.
	Project   string
	CreatedAt time.Time

	// Root is the session at the top of the tree, which Depth counts from. A
	// root is its own, and has no Parent.
	Root            string
	Depth           int
	Parent          string
	ParentCreatedAt time.Time
	// Strict marks a child that was spawned with a list of tools.
	Strict bool
}

// Step names a request to the model that is about to be made.
type Step struct {
	Manifest
	Branch string
	Turn   string
	// Number counts the turn's steps from 1.
	Number int
}

// Source supplies context blocks. It is asked before each step, and a block that
// it stops returning is withdrawn. If it keeps failing, so does the turn.
type Source func(ctx context.Context, step Step) ([]ledger.Block, error)
