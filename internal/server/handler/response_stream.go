package handler

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"

	"github.com/aws/aws-lambda-go/events"
)

// stream runs next, and returns its answer once it has flushed or returned. The
// rest of the body follows as it is flushed.
func stream(ctx context.Context, next http.Handler, r *http.Request) (*events.APIGatewayProxyStreamingResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	w := &streamedResponse{response: response{header: http.Header{}}, pipe: writer, head: make(chan *events.APIGatewayProxyStreamingResponse)}
	body := &streamedBody{PipeReader: reader, cancel: cancel, served: make(chan struct{})}
	var failure error
	go func() {
		defer close(body.served)
		defer func() {
			// Neither Lambda's runtime nor net/http watches this goroutine.
			if cause := recover(); cause != nil {
				failure = fmt.Errorf("the API panicked: %v\n%s", cause, debug.Stack())
			}
			writer.CloseWithError(failure)
		}()
		next.ServeHTTP(w, r.WithContext(ctx))
		_ = w.FlushError() // fails only if the client has left
	}()
	select {
	case head := <-w.head:
		head.Body = body
		return head, nil
	case <-body.served:
		cancel()
		return nil, failure
	}
}

// streamedResponse is a response that can be flushed.
type streamedResponse struct {
	response
	head    chan *events.APIGatewayProxyStreamingResponse
	pipe    *io.PipeWriter
	flushed bool
}

// FlushError is what http.ResponseController calls.
func (w *streamedResponse) FlushError() error {
	if !w.flushed {
		if w.body.Len() == 0 {
			// A stream with no body is reported to hang API Gateway. The status stays, and
			// tells a client of 204, 304 or HEAD to read no body.
			w.body.WriteByte('\n')
			w.header.Del("Content-Length")
		}
		w.flushed = true
		w.head <- &events.APIGatewayProxyStreamingResponse{StatusCode: cmp.Or(w.status, http.StatusOK), MultiValueHeaders: w.header.Clone()}
	}
	_, err := w.body.WriteTo(w.pipe)
	return err
}

// streamedBody stops its handler when it is closed, and waits for it: Lambda
// would freeze whatever outlived the invocation.
type streamedBody struct {
	*io.PipeReader
	cancel context.CancelFunc
	served chan struct{}
}

func (b *streamedBody) Close() error {
	b.cancel()
	err := b.PipeReader.Close()
	<-b.served
	return err
}
