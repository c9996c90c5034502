package journal

import "time"

// GateWait is a branch's wait at a closed gate.
type GateWait struct {
	// Gate names the gate, as KIND:ID. Limit is its number of places, if the agent sets that.
	Gate  string `json:"gate"`
	Limit int    `json:"limit,omitempty"`
	// Since is the branch's place in line. It is kept from one gate to the next.
	Since time.Time `json:"since"`
}

// GateClosed says that the branch has work which must wait its turn.
type GateClosed struct {
	Turn string `json:"turn"`
	GateWait
}

func (e *GateClosed) apply(s *State) error {
	s.Gate = e
	return nil
}

// GateOpened ends the wait.
type GateOpened struct{}

func (*GateOpened) apply(s *State) error {
	s.Gate = nil
	return nil
}
