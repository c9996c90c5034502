package journal

import "time"

// Firing says which schedule sent a turn, and for which of its times.
type Firing struct {
	Name string `json:"name"`
	// Due has the offset of Timezone, so that showing it takes no table of zones.
	Due      time.Time `json:"due"`
	Timezone string    `json:"timezone"`
}
