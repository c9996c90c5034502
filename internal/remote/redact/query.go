package redact

import (
	"net/url"
	"strings"
)

// minQuerySecret is the length from which a piece of a URL's query is hidden
// wherever it appears. Hiding the "1" of "v=1" would ruin results.
const minQuerySecret = 12

// InQuery returns what may be secret in a URL's raw query.
func InQuery(query string) []string {
	if query == "" {
		return nil
	}
	secrets, pieces := []string{"?" + query}, []string{query}
	for pair := range strings.SplitSeq(query, "&") {
		_, value, _ := strings.Cut(pair, "=")
		decoded, _ := url.QueryUnescape(value)
		pieces = append(pieces, pair, value, decoded)
	}
	for _, piece := range pieces {
		if len(piece) >= minQuerySecret {
			secrets = append(secrets, piece)
		}
	}
	return secrets
}
