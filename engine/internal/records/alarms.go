package records

import (
	"encoding/json"
	"time"

	"github.com/tarry-run/tarry/internal/store"
)

// Alarm is a message of the alarms queue or of the webhooks queue. It only says which
// timer to look at, so one that is lost, repeated or early does no harm.
type Alarm struct {
	Space string `json:"space"`
	ID    string `json:"id"`
	// Due, on the alarms queue, is the time that the timer was set for.
	Due time.Time `json:"due,omitzero"`
	// Tries, on the webhooks queue, is how often the webhook had failed.
	Tries int `json:"tries,omitempty"`
}

// ParseAlarm reads a message, and reports whether it is an Alarm.
func ParseAlarm(body string) (a Alarm, ok bool) {
	err := json.Unmarshal([]byte(body), &a)
	return a, err == nil && a.Space != "" && a.ID != ""
}

// Key returns the key of the timer.
func (a Alarm) Key() store.Key { return store.Key{Space: a.Space, ID: a.ID} }
