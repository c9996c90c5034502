package api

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
}
