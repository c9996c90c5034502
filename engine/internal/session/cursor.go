package session

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/view"
)

// position is a place in a stream: after an event and, if a streaming attempt was
// open then, after some of its deltas.
type position struct {
	seq, attempt uint64
	deltas       int
}

func (p position) String() string {
	if p.attempt == 0 || p.attempt == p.seq && p.deltas == 0 {
		return view.FormatSeq(p.seq)
	}
	return fmt.Sprintf("%d.%d.%d", p.seq, p.attempt, p.deltas)
}

func parseCursor(cursor string) (position, error) {
	var numbers [3]uint64
	parts := strings.Split(cmp.Or(cursor, "0"), ".")
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 48)
		if err != nil || len(parts) != 1 && len(parts) != 3 || i == 1 && n > numbers[0] {
			return position{}, view.BadCursor(api.Page{After: cursor})
		}
		numbers[i] = n
	}
	return position{numbers[0], numbers[1], int(numbers[2])}, nil //nolint:gosec // it has 48 bits
}

// maxDeltas, in a position, means that the attempt's deltas have been reset.
const maxDeltas = 999_999
