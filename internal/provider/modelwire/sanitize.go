package modelwire

import (
	"errors"
	"net/url"
	"strings"
	"unicode"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/remote/redact"
)

const (
	maxMessageBytes = 1000
	// minSecretBytes spares placeholder keys such as "x" and "ollama", which
	// are also ordinary words of a message.
	minSecretBytes = 8
)

// Sanitize makes any error fit to store and show: one bounded line, without the
// secrets of req, which servers and HTTP clients quote.
func Sanitize(err error, req model.Request) *model.Error {
	clean := model.Error{Kind: model.Transient, Message: err.Error()}
	if classified, ok := errors.AsType[*model.Error](err); ok {
		clean = *classified
	}
	if len(req.APIKey) >= minSecretBytes {
		clean.Message = strings.ReplaceAll(clean.Message, req.APIKey, "[API key]")
	}
	clean.Message = redact.New(secrets(req)...).Redact(clean.Message)
	words := strings.FieldsFunc(clean.Message, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	clean.Message = strings.Join(words, " ")
	if len(clean.Message) > maxMessageBytes {
		clean.Message = clean.Message[:maxMessageBytes] + "..."
	}
	clean.Message = strings.ToValidUTF8(clean.Message, "")
	return &clean
}

func secrets(req model.Request) (found []string) {
	values := []string{req.APIKey}
	for _, value := range req.Model.Headers {
		_, credential, _ := strings.Cut(value, " ") // after a scheme, such as Bearer
		values = append(values, value, credential)
	}
	if base, err := url.Parse(strings.TrimSpace(req.Model.BaseURL)); err == nil {
		sent := url.Values{} // the SDKs sort the query, and send one value of each name
		for name, given := range base.Query() {
			sent.Set(name, given[0])
			values = append(values, given...)
		}
		found = append(redact.InQuery(base.RawQuery), redact.InQuery(sent.Encode())...)
		if base.User != nil {
			password, _ := base.User.Password()
			found = append(found, base.User.String()+"@", base.User.Username()+":***@")
			values = append(values, base.User.Username(), password, base.User.Username()+":"+password)
		}
	}
	for _, value := range values {
		if len(value) >= minSecretBytes {
			found = append(found, value)
		}
	}
	return found
}
