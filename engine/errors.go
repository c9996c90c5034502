package engine

import (
	"errors"
	"fmt"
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

func refuse(kind ErrorKind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Message: fmt.Sprintf(format, args...)}
}

// invalid refuses a request because of one of its fields.
func invalid(field, format string, args ...any) *Error {
	return refuse(Invalid, "invalid_request", "%s: %s", field, fmt.Sprintf(format, args...))
}

func isKind(err error, kind ErrorKind) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Kind == kind
}
