package openai

import (
	"context"
	"errors"
	"net/http"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/provider/modelwire"
)

const completionsPath = "chat/completions"

// Compatible returns the openai-compatible provider: streamed Chat Completions
// on the server at Model.BaseURL. It reads no OPENAI_* variable.
func Compatible() model.Provider {
	return modelwire.Guard(describeCompatible, compatible{modelwire.NewClient()}.negotiate)
}

type compatible struct{ http *http.Client }

// negotiate sends the request, and rewords it for as long as the server
// refuses its form and there is another. The model has not run until then.
func (c compatible) negotiate(ctx context.Context, req model.Request) (model.Reply, error) {
	client, err := newClient(c.http, req, completionsPath)
	if err != nil {
		return model.Reply{}, err
	}
	var d dialect
	for {
		body, err := encodeRequest(req, d)
		if err != nil {
			return model.Reply{}, err
		}
		res, err := post(ctx, client, completionsPath, body)
		if err == nil {
			return readReply(res, req)
		}
		if failure, ok := errors.AsType[*model.Error](err); !ok || !d.adapt(failure) {
			return model.Reply{}, err
		}
	}
}
