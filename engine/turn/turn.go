// Package turn is what Go code that extends a turn is written against.
package turn

import (
	"context"

	"github.com/tarry-run/tarry/engine/ledger"
)

// Manifest holds the facts of a session that never change. It has no pointer
// or slice in it, so whoever is handed one holds a copy.
type Manifest struct {
	Tenant  string
	User    string
	Session string
	Agent   string
	// Metadata is the session's JSON object.
	Metadata string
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
