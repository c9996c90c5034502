// Package openai speaks OpenAI's protocols to model servers.
package openai

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/modelwire"
)

const completionsPath = "chat/completions"

// Compatible returns the openai-compatible provider: streamed Chat Completions
// on the server at Model.BaseURL. It reads no OPENAI_* variable.
func Compatible() model.Provider { return compatible{modelwire.NewClient()} }

type compatible struct{ http *http.Client }

func (c compatible) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	req.APIKey = strings.TrimSpace(req.APIKey)
	reply, err := c.negotiate(ctx, req)
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return model.Reply{}, ctx.Err()
	default:
		return model.Reply{}, modelwire.Sanitize(err, req.APIKey)
	}
}

// negotiate sends the request, and rewords it for as long as the server
// refuses its form and there is another. The model has not run until then.
func (c compatible) negotiate(ctx context.Context, req model.Request) (model.Reply, error) {
	client, err := c.client(req)
	if err != nil {
		return model.Reply{}, err
	}
	var d dialect
	for {
		body, err := encodeRequest(req, d)
		if err != nil {
			return model.Reply{}, err
		}
		// The SDK's types cannot hold what compatible servers send, so the
		// response is taken raw, failures included.
		var res *http.Response
		err = client.Post(ctx, completionsPath, nil, &res, option.WithRequestBody("application/json", body))
		if err == nil && res.StatusCode < http.StatusMultipleChoices {
			return readReply(res, req)
		}
		if res == nil {
			return model.Reply{}, fmt.Errorf("reach the model server: %w", err)
		}
		reason, _ := io.ReadAll(res.Body) // without it, the status still tells
		_ = res.Body.Close()
		failure := modelwire.Classify(res.StatusCode, res.Header, reason)
		if res.StatusCode == http.StatusNotFound {
			failure.Message += "; check model.name, and model.base_url, which usually ends in /v1"
		}
		if !d.adapt(failure) {
			return model.Reply{}, failure
		}
	}
}

// client does without sdk.NewClient, which would take OpenAI's credentials
// from the environment and send them to this server.
func (c compatible) client(req model.Request) (*sdk.Client, error) {
	base, err := url.Parse(strings.TrimSpace(req.Model.BaseURL))
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, modelwire.Rejectf("model.base_url must be an http or https URL, such as http://127.0.0.1:8080/v1")
	}
	if strings.ContainsFunc(req.APIKey, unicode.IsControl) {
		return nil, modelwire.Rejectf("the secret %s holds a line break or control character, so it is no API key", req.Model.APIKeySecret)
	}
	options := []option.RequestOption{option.WithHTTPClient(c.http), option.WithMaxRetries(0), option.WithAPIKey(req.APIKey)}
	for name, values := range base.Query() { // Azure's api-version
		options = append(options, option.WithQuery(name, values[0]))
	}
	base.RawQuery = ""
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), completionsPath)
	return &sdk.Client{Options: append(options, option.WithBaseURL(base.String()))}, nil
}
