package journal

// Trouble is a warning, or with Package and Hook the failure of a hook.
type Trouble struct {
	Package string `json:"package,omitempty"`
	Hook    string `json:"hook,omitempty"`
	Message string `json:"message"`
}

// tellRoot sends a descendant's trouble to its root, whose events are those that people read.
func (s *State) tellRoot(t Trouble) {
	if !s.Session.IsRoot() {
		s.addEffect(Effect{Relay: &t})
	}
}

// TroubleRelayed is a root's copy of a descendant's Warned or HookFailed.
type TroubleRelayed struct {
	// Turn is the root's, and Session and Agent the descendant's.
	Turn    string `json:"turn,omitempty"`
	Session string `json:"session"`
	Agent   string `json:"agent"`
	Trouble
}

func (*TroubleRelayed) apply(*State) error { return nil }
