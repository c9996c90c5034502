package openai

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/modelwire"
)

const (
	responsesPath = "responses"
	openAIURL     = "https://api.openai.com/v1"
)

// Responses returns the openai provider: the Responses API, streamed, with
// nothing stored at OpenAI. It reads no OPENAI_* variable.
func Responses() model.Provider {
	return modelwire.Guard(describeResponses, responses{modelwire.NewClient()}.ask)
}

type responses struct{ http *http.Client }

func (r responses) ask(ctx context.Context, req model.Request) (model.Reply, error) {
	req.Model.BaseURL = cmp.Or(strings.TrimSpace(req.Model.BaseURL), openAIURL)
	if req.Model.Name == "" {
		return model.Reply{}, modelwire.Misconfiguredf("model.name is required by the openai provider")
	}
	if req.APIKey == "" && req.Model.BaseURL == openAIURL {
		return model.Reply{}, modelwire.Misconfiguredf("OpenAI needs an API key: set model.api_key_secret to the name of a secret that holds one")
	}
	client, err := newClient(r.http, req, responsesPath)
	if err != nil {
		return model.Reply{}, err
	}
	body, err := encodeResponsesRequest(req)
	if err != nil {
		return model.Reply{}, err
	}
	res, err := post(ctx, client, responsesPath, body)
	if err != nil {
		return model.Reply{}, err
	}
	defer func() { _ = res.Close() }()
	return readResponse(res, req)
}
