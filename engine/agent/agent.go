// Package agent reads an agent's folder into its definition: model, tools,
// policy and limits.
package agent

import (
	"encoding/json"
	"time"

	"github.com/tarry-run/tarry/engine/model"
)

// Files is the content of an agent's folder, by slash-separated path.
type Files map[string][]byte

// Agent is one generation of an agent, checked and with its defaults filled
// in. It is shared between goroutines and must not be changed.
type Agent struct {
	Name string
	// Generation is the address of the files that the agent was loaded from.
	Generation string

	Description  string
	Instructions string
	Model        model.Config
	Tools        []Tool
	Policy       Policy
	Limits       Limits
}

// Tool declares a tool. Exactly one of HTTP and Go says how it runs.
type Tool struct {
	Name        string
	Description string
	// InputSchema keeps the order of keys that its author wrote.
	InputSchema json.RawMessage
	HTTP        *HTTP
	Go          bool
	Idempotent  bool
	ReadOnly    bool
	Timeout     time.Duration
}

// HTTP says where an http tool is.
type HTTP struct {
	URL string
	// BearerSecret names the secret sent in the Authorization header.
	BearerSecret string
}

// Policy says which calls run, which need an approval and which are refused.
type Policy struct {
	ApprovalTimeout time.Duration
}

// Limits bound one turn.
type Limits struct {
	Steps            int
	ToolCalls        int
	PendingApprovals int
}
