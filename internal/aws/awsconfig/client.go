package awsconfig

import (
	"context"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

// WithTimeout returns cfg with an HTTP client that fails an attempt once no
// byte has moved for timeout, so that the SDK retries it. It replaces an
// earlier timeout.
func WithTimeout(cfg aws.Config, timeout time.Duration) aws.Config {
	next := cfg.HTTPClient
	switch c := next.(type) {
	case nil:
		next = awshttp.NewBuildableClient()
	case client:
		next = c.next
	}
	cfg.HTTPClient = client{next, timeout}
	return cfg
}

type client struct {
	next    aws.HTTPClient
	timeout time.Duration
}

func (c client) Do(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	silence := time.AfterFunc(c.timeout, func() { cancel(os.ErrDeadlineExceeded) })
	moved := func() { silence.Reset(c.timeout) }
	finish := func() {
		silence.Stop()
		cancel(nil)
	}

	req = req.WithContext(ctx)
	if req.Body != nil && req.Body != http.NoBody {
		// This also hides the body's WriteTo. The SDK closes the body as soon
		// as a response starts, after which WriteTo gives io.EOF as an error.
		// If net/http is still checking for surplus bytes it takes that for a
		// failed write, and closes the connection under the response.
		req.Body = body{req.Body, moved, func() {}}
	}
	resp, err := c.next.Do(req)
	if err != nil {
		finish()
		return resp, err
	}
	moved()
	resp.Body = body{resp.Body, moved, finish}
	return resp, nil
}

// body reports on the use of a request's or a response's body.
type body struct {
	inner         io.ReadCloser
	moved, closed func()
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.inner.Read(p)
	if n > 0 {
		b.moved()
	}
	return n, err
}

func (b body) Close() error {
	defer b.closed()
	return b.inner.Close()
}
