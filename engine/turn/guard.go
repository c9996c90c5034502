package turn

import (
	"context"
	"encoding/json"
	"fmt"
)

// Guard sees each call before policy does, and can only make things stricter.
// It may be asked about a call more than once. If it panics or takes more than
// 30 seconds, the call is blocked. The Context has no Input.
type Guard func(ctx context.Context, turn Context, call Call) Verdict

// Call is a call that a model has asked for, with arguments that pass its schema.
type Call struct {
	ID    string
	Name  string
	Input json.RawMessage
	// InARow counts this call and the identical ones straight before it in the turn.
	InARow int
	// Excused is how many of those are no sign of a loop: their result differed
	// from the latest, or they are in the same step and have none yet.
	Excused int
}

// Verdict is a Guard's answer. The zero Verdict allows the call.
type Verdict struct {
	// Block keeps the call from running.
	Block bool
	// Message is told to the model: in place of the result if the call is
	// blocked, and otherwise with it, as a warning.
	Message string
}

// LoopGuard warns a model at its third identical call in a row, and blocks the
// fifth and later, as long as the result stays the same. It is on unless agent.yaml
// says "loop_guard: false".
func LoopGuard(_ context.Context, _ Context, call Call) Verdict {
	const warnAt, blockAt = 3, 5
	repeats := call.InARow - call.Excused
	if repeats < warnAt {
		return Verdict{}
	}
	return Verdict{
		Block:   repeats >= blockAt,
		Message: fmt.Sprintf("You have made this same call %d times in a row. Use the result that you have, try something else, or answer.", repeats),
	}
}
