package api

import "time"

// FetchRequest is what a package sends over a connection.
type FetchRequest struct {
	// Method is in upper case. Path, which may have a query, and Headers are as
	// the package wrote them, and are not to be trusted.
	Method, Path string
	Headers      map[string]string
	Body         []byte
	// Key is the same when the request is repeated after a crash. It is empty
	// for a method that changes nothing.
	Key string
}

// FetchResponse is what the package gets back.
type FetchResponse struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    []byte            `json:"body"`
	// Text is the body decoded by its charset, where that changes it. NotText says what
	// the body is instead, if it is not text.
	Text    *string `json:"text,omitempty"`
	NotText string  `json:"notText,omitempty"`
	// RetryAfter is the wait that the headers ask for.
	RetryAfter time.Duration `json:"-"`
}
