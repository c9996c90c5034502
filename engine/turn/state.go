package turn

// State is how a turn is going. It starts anew with each turn, and every
// fraction is from 0 to 1.
type State struct {
	Progress    float64 `json:"progress"`
	Uncertainty float64 `json:"uncertainty"`
	// ErrorStreak counts the steps with a failed call since a call succeeded.
	ErrorStreak        int     `json:"error_streak"`
	SideEffectPressure float64 `json:"side_effect_pressure"`
	// ContextPressure is the share of the model's window in use.
	ContextPressure float64 `json:"context_pressure"`
}

// NewState returns the State that a turn starts with.
func NewState() State { return State{Uncertainty: 0.7} }

// Succeeded returns the state after a call that worked.
func (s State) Succeeded(readOnly bool) State {
	s.Progress += 0.12
	s.Uncertainty = max(s.Uncertainty*0.85, 0.05)
	s.ErrorStreak = 0
	if !readOnly {
		s.SideEffectPressure += 0.2
	}
	return s.Clamped()
}

// Failed returns the state after a call that failed.
func (s State) Failed() State {
	s.Uncertainty += 0.18
	s.ErrorStreak++
	s.SideEffectPressure *= 0.5
	return s.Clamped()
}

// Clamped returns s with every value in range. Fractions are kept to six
// places, so that three times 0.2 is not over 0.6.
func (s State) Clamped() State {
	for _, f := range []*float64{&s.Progress, &s.Uncertainty, &s.SideEffectPressure, &s.ContextPressure} {
		if *f > 0 {
			*f = float64(int(min(*f, 1)*1e6+0.5)) / 1e6
		} else {
			*f = 0 // NaN too
		}
	}
	s.ErrorStreak = max(s.ErrorStreak, 0)
	return s
}

// Mode is what a turn should be doing. Recover and Verify are put to the model.
type Mode string

// The modes.
const (
	AskHuman Mode = "ask_human"
	Recover  Mode = "recover"
	Sleep    Mode = "sleep"
	Explore  Mode = "explore"
	Verify   Mode = "verify"
	Execute  Mode = "execute"
)

// Mode returns the mode of a branch in this state.
func (s State) Mode(running, pendingApprovals bool) Mode {
	switch {
	case pendingApprovals:
		return AskHuman
	case s.ErrorStreak >= 3:
		return Recover
	case !running:
		return Sleep
	case s.ContextPressure > 0.8 || s.Uncertainty > 0.65:
		return Explore
	case s.SideEffectPressure > 0.6:
		return Verify
	}
	return Execute
}
