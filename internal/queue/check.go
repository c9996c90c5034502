package queue

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

var (
	attributeName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedName  = regexp.MustCompile(`^(?i:aws|amazon)\.`)
)

const maxAttributeName = 256

// Check returns ErrInvalid, with the cause, if a queue cannot carry m.
func (m Message) Check(fifo bool) error {
	if !isText(m.Body) {
		return fmt.Errorf("%w: the body is empty or holds a character that XML forbids", ErrInvalid)
	}
	if fifo && !isGroup(m.Group) {
		return fmt.Errorf("%w: the group must be 1 to %d printable ASCII characters without spaces", ErrInvalid, MaxGroup)
	}
	if m.Delay < 0 || m.Delay > MaxDelay || fifo && m.Delay > 0 {
		return fmt.Errorf("%w: the delay is %s; it must be from 0 to %s, and 0 on a FIFO queue", ErrInvalid, m.Delay, MaxDelay)
	}
	if len(m.Attributes) > MaxAttributes {
		return fmt.Errorf("%w: it has %d attributes, and the limit is %d", ErrInvalid, len(m.Attributes), MaxAttributes)
	}
	size := len(m.Body)
	for _, name := range slices.Sorted(maps.Keys(m.Attributes)) {
		value := m.Attributes[name]
		if len(name) > maxAttributeName || !attributeName.MatchString(name) || reservedName.MatchString(name) {
			return fmt.Errorf("%w: %q cannot name an attribute", ErrInvalid, name)
		}
		if !isText(value) {
			return fmt.Errorf("%w: attribute %s is empty or holds a character that XML forbids", ErrInvalid, name)
		}
		size += len(name) + len("String") + len(value) // SQS counts the type's name
	}
	if size > MaxBody {
		return fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrInvalid, size, MaxBody)
	}
	return nil
}

func isText(s string) bool {
	return s != "" && utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
	})
}

func isGroup(s string) bool {
	return s != "" && len(s) <= MaxGroup && !strings.ContainsFunc(s, func(r rune) bool {
		return r <= ' ' || r > '~'
	})
}

// CheckReceive refuses arguments that Queue.Receive must refuse.
func CheckReceive(limit int, lease time.Duration) error {
	if limit < 1 || limit > MaxBatch {
		return fmt.Errorf("cannot receive %d messages at once: ask for 1 to %d", limit, MaxBatch)
	}
	if lease <= 0 {
		return fmt.Errorf("cannot receive with a lease of %s: it must be positive", lease)
	}
	return nil
}

// RoundLease returns the lease that a queue grants when asked for d: whole
// seconds, rounded up, from zero to MaxLease.
func RoundLease(d time.Duration) time.Duration {
	return (min(max(d, 0), MaxLease) + time.Second - 1).Truncate(time.Second)
}
