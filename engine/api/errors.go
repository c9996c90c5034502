package api

import (
	"errors"
)

// Error is a refusal: the request was understood, nothing was changed, and
// sending it again will not help unless Kind is Busy. Any other error from an
// Engine is a failure of the store or a queue, and the request should be
// repeated.
type Error struct {
	Kind ErrorKind
	// Code is stable, such as "session_not_found".
	Code string
	// Message names the cause and, where there is one, the way out.
	Message string
}

func (e *Error) Error() string { return e.Message }

// ErrorKind is the class of an Error.
type ErrorKind int

// The kinds of Error.
const (
	Invalid ErrorKind = iota
	NotFound
	Forbidden
	Conflict
	TooLarge
	// Busy passes with time, as when a branch's inbox is full.
	Busy
)

// ErrNoSecret is what Config.Secret wraps for a secret that is not set.
var ErrNoSecret = errors.New("no such secret")
