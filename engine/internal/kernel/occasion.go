package kernel

import (
	"fmt"
	"time"

	"github.com/tarry-run/tarry/engine/ledger"
)

// These blocks say when and why the running turn began. They are made from the journal
// alone, so each of its steps and attempts gets the same text. One with no content is
// not shown.

// lateAfter is how long after its due time a scheduled turn may start and be on time.
// The sweep runs once a minute.
const lateAfter = 2 * time.Minute

// dayAndTime names the weekday, which models are poor at working out.
const dayAndTime = "Monday " + time.RFC3339

func (k *kernel) clockBlock() ledger.Block {
	if !k.Agent.Clock {
		return ledger.Block{}
	}
	return ledger.Block{Type: "clock", Content: "This turn began on " + k.Turn.StartedAt.UTC().Format(dayAndTime) + "."}
}

// scheduleBlock tells the model that a schedule sent the turn. As a block it outlasts a
// compaction, and is never left in the window without the input that it speaks of.
func (k *kernel) scheduleBlock() ledger.Block {
	s := k.Turn.Schedule
	if s == nil {
		return ledger.Block{}
	}
	text := fmt.Sprintf("The message that began this turn is the prompt of the schedule %q. The user did not send it. It was due on %s (%s).",
		s.Name, s.Due.Format(dayAndTime), s.Timezone)
	if late := k.Turn.StartedAt.Sub(s.Due); late > lateAfter {
		text += fmt.Sprintf(" It is running late, by %s.", late.Truncate(time.Second))
	}
	return ledger.Block{Type: "scheduled_turn", Content: text}
}
