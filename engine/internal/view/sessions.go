package view

import (
	"encoding/json"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/turn"
)

// Branch describes a branch.
func Branch(row records.Branch) api.Branch {
	view := api.Branch{Name: row.Name, From: row.From, At: row.At, Status: "active", MergedInto: row.MergedInto, CreatedAt: row.CreatedAt}
	if row.MergedInto != "" {
		view.Status = "merged"
	}
	return view
}

// Manifest returns a session's fixed facts, as users' code sees them.
func Manifest(s journal.Session) turn.Manifest {
	var metadata map[string]any
	_ = json.Unmarshal(s.Metadata, &metadata) // it was checked on the way in
	project, _ := metadata["project"].(string)
	return turn.Manifest{
		Tenant: s.Tenant, User: s.User, Session: s.ID, Agent: s.Agent, Metadata: string(s.Metadata), Project: project,
		CreatedAt: s.CreatedAt, Root: s.Root(journal.Main).Session, Depth: len(s.Ancestors),
		Parent: s.Parent().Session, ParentCreatedAt: s.Parent().CreatedAt, Strict: s.Ceiling.Strict,
	}
}

// Session describes a session, without the state of any branch.
func Session(s journal.Session) api.Session {
	return api.Session{
		ID: s.ID, Agent: s.Agent, User: s.User, Metadata: s.Metadata,
		PermissionMode: string(s.Permissions), Priority: s.Journal(journal.Main).Lane().Priority(), CreatedAt: s.CreatedAt,
		RootSessionID: s.Root(journal.Main).Session, ParentSessionID: s.Parent().Session, Depth: len(s.Ancestors),
	}
}
