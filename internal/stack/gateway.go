package stack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"

	"github.com/aws/aws-lambda-go/events"

	"github.com/tarry-run/tarry/internal/handler"
)

type apiFunction = func(context.Context, json.RawMessage) (json.RawMessage, error)

// Handler serves the API as API Gateway does: each request becomes a REST
// event for the api function.
func (s *Stack) Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, handler.MaxPayload))
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			handler.Problem(w, http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the body is over the %d bytes that Lambda carries", handler.MaxPayload))
		} else if err != nil {
			handler.Problem(w, http.StatusBadRequest, "invalid_request", "read the body: "+err.Error())
		} else if _, err := url.ParseQuery(r.URL.RawQuery); err != nil {
			// Dropping the pair would drop a filter such as user.
			handler.Problem(w, http.StatusBadRequest, "invalid_request", "the query string: "+err.Error())
		} else if err := s.proxy(w, r, body); err != nil {
			handler.Problem(w, http.StatusBadGateway, "internal_error", err.Error())
		}
	})
}

// proxy has written nothing if it returns an error.
func (s *Stack) proxy(w http.ResponseWriter, r *http.Request, body []byte) error {
	request := events.APIGatewayProxyRequest{
		HTTPMethod:                      r.Method,
		Path:                            r.URL.EscapedPath(),
		MultiValueQueryStringParameters: r.URL.Query(),
		MultiValueHeaders:               r.Header,
		Headers:                         map[string]string{"Host": r.Host},
	}
	request.Body, request.IsBase64Encoded = handler.EncodeBody(body)
	request.RequestContext.Identity.SourceIP, _, _ = net.SplitHostPort(r.RemoteAddr)
	event, err := json.Marshal(request)
	if err != nil {
		return err
	}
	payload, err := s.api(r.Context(), event)
	if err != nil {
		return err
	}
	var response events.APIGatewayProxyResponse
	if err := json.Unmarshal(payload, &response); err != nil {
		return err
	}
	if body, err = handler.DecodeBody(response.Body, response.IsBase64Encoded); err != nil {
		return err
	}
	maps.Copy(w.Header(), response.MultiValueHeaders)
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(body) // fails only if the client has left
	return nil
}
