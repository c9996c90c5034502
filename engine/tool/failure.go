package tool

import "time"

// Failure is an error that says what was seen of a request to another service. The
// engine decides from it whether the call took effect, and whether to send it again,
// so a Go tool that returns one is treated as an HTTP tool would be.
type Failure struct {
	// Err says what went wrong. It is required.
	Err error
	// Unsent means that the call itself never left, as when there is no connection.
	Unsent bool
	// Status is the HTTP status of the answer, if there was one, and Body its text.
	Status int
	Body   string
	// RetryAfter is the wait that the answer asked for.
	RetryAfter time.Duration
}

func (f *Failure) Error() string { return f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }
