package handler

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-lambda-go/events"
)

// MaxPayload is the size in bytes of the largest event or response that Lambda
// carries.
const MaxPayload = 6 << 20

// API returns the handler that serves next to a REST API, an HTTP API or a
// Function URL. It answers in the payload format of the event.
func API(next http.Handler) func(context.Context, json.RawMessage) (json.RawMessage, error) {
	return func(ctx context.Context, event json.RawMessage) (json.RawMessage, error) {
		r, encode, err := request(event)
		if err != nil {
			return nil, fmt.Errorf("not a REST API, HTTP API or Function URL event: %w", err)
		}
		w := &response{header: http.Header{}}
		next.ServeHTTP(w, r.WithContext(ctx))
		payload, err := marshal(encode(w))
		if len(payload) <= MaxPayload {
			return payload, err
		}
		// Lambda would replace the answer with a bare 502.
		w = &response{header: http.Header{}}
		Problem(w, http.StatusUnprocessableEntity, "response_too_large",
			fmt.Sprintf("the answer takes %d bytes, and Lambda carries %d: ask for less, with ?limit=", len(payload), MaxPayload))
		return marshal(encode(w))
	}
}

// Problem writes an RFC 9457 document for a failure outside the API's routes.
func Problem(w http.ResponseWriter, status int, code, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	problem := map[string]any{"title": http.StatusText(status), "status": status, "code": code, "detail": detail}
	_ = json.NewEncoder(w).Encode(problem) // fails only if the client has left
}

// request returns the request in an event, and the encoder of its response.
func request(event json.RawMessage) (*http.Request, func(*response) any, error) {
	var v1 struct {
		events.APIGatewayProxyRequest
		Version string `json:"version"`
	}
	if err := json.Unmarshal(event, &v1); err != nil {
		return nil, nil, err
	}
	if v1.Version != "2.0" {
		r, err := fromV1(v1.APIGatewayProxyRequest)
		return r, (*response).v1, err
	}
	var v2 events.APIGatewayV2HTTPRequest // a Function URL's event is a subset
	if err := json.Unmarshal(event, &v2); err != nil {
		return nil, nil, err
	}
	r, err := fromV2(v2)
	return r, (*response).v2, err
}

func fromV1(e events.APIGatewayProxyRequest) (*http.Request, error) {
	// Under a custom domain the path starts with a base path, which the
	// matched resource leaves out.
	path := e.Path
	if below := "/" + e.PathParameters["proxy"]; e.Resource == "/" {
		path = "/"
	} else if e.Resource == "/{proxy+}" && strings.HasSuffix(path, below) {
		path = below
	}
	query := url.Values(merge(e.MultiValueQueryStringParameters, e.QueryStringParameters))
	r, err := newRequest(e.HTTPMethod, path, query.Encode(), merge(e.MultiValueHeaders, e.Headers), e.RequestContext.Identity.SourceIP)
	if err != nil {
		return nil, err
	}
	return r, setBody(r, e.Body, e.IsBase64Encoded)
}

func fromV2(e events.APIGatewayV2HTTPRequest) (*http.Request, error) {
	path := e.RawPath
	if below, ok := strings.CutPrefix(path, "/"+e.RequestContext.Stage); ok && e.RequestContext.Stage != "" && (below == "" || below[0] == '/') {
		path = below
	}
	r, err := newRequest(e.RequestContext.HTTP.Method, path, e.RawQueryString, merge(nil, e.Headers), e.RequestContext.HTTP.SourceIP)
	if err != nil {
		return nil, err
	}
	if len(e.Cookies) > 0 {
		r.Header.Set("Cookie", strings.Join(e.Cookies, "; "))
	}
	return r, setBody(r, e.Body, e.IsBase64Encoded)
}

// merge joins the two forms in which an event gives headers or a query.
func merge(multi map[string][]string, single map[string]string) map[string][]string {
	all := map[string][]string{}
	for name, value := range single {
		all[name] = []string{value}
	}
	maps.Copy(all, multi)
	return all
}

// newRequest takes the path as the client escaped it.
func newRequest(method, path, query string, headers map[string][]string, source string) (*http.Request, error) {
	if method == "" {
		return nil, errors.New("it has no HTTP method")
	}
	target := &url.URL{Path: cmp.Or(path, "/"), RawQuery: query}
	if plain, err := url.PathUnescape(target.Path); err == nil {
		target.Path, target.RawPath = plain, target.Path
	}
	header := http.Header{}
	for name, values := range headers {
		for _, value := range values {
			header.Add(name, value)
		}
	}
	return &http.Request{
		Method: method, URL: target, RequestURI: target.RequestURI(),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Host: header.Get("Host"), RemoteAddr: net.JoinHostPort(source, "0"),
	}, nil
}

func setBody(r *http.Request, body string, isBase64 bool) error {
	data, err := DecodeBody(body, isBase64)
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(data)), int64(len(data))
	return err
}
