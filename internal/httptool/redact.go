package httptool

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// minQuerySecret is the length from which a piece of a URL's query is hidden
// wherever it appears. Hiding the "1" of "v=1" would ruin results.
const minQuerySecret = 12

// secrets are the texts that must not reach a model, longest first.
type secrets []string

func secretsOf(bearer string, u *url.URL) secrets {
	var s secrets
	if bearer != "" {
		s = spellings(bearer)
	}
	if u.RawQuery != "" {
		s = append(s, spellings("?"+u.RawQuery)...)
	}
	pieces := []string{u.RawQuery}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		_, value, _ := strings.Cut(pair, "=")
		decoded, _ := url.QueryUnescape(value)
		pieces = append(pieces, pair, value, decoded)
	}
	for _, piece := range pieces {
		if len(piece) >= minQuerySecret {
			s = append(s, spellings(piece)...)
		}
	}
	slices.SortFunc(s, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(s)
}

// spellings returns text as servers commonly echo it: plain, in a JSON string,
// and in a URL.
func spellings(text string) []string {
	inJSON, _ := json.Marshal(text) // a string always encodes
	found := []string{text, url.QueryEscape(text)}
	for _, quoted := range []string{string(inJSON), strconv.Quote(text)} {
		inner := quoted[1 : len(quoted)-1]
		found = append(found, inner, strings.ReplaceAll(inner, "/", `\/`), strings.ReplaceAll(inner, "+", `\u002B`))
	}
	return found
}

func (s secrets) redact(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}

func (s secrets) longest() int {
	if len(s) == 0 {
		return 0
	}
	return len(s[0])
}
