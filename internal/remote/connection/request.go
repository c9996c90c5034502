package connection

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/tarry-run/tarry/engine"
)

const (
	maxPath = 8 << 10
	// maxDecodings is how many layers of percent-encoding a path may have.
	maxDecodings = 4
)

var (
	absolute  = regexp.MustCompile(`^(//|[A-Za-z][A-Za-z0-9+.-]*:/)`)
	escape    = regexp.MustCompile(`%[0-9A-Fa-f]{2}|%[uU][0-9A-Fa-f]{4}`)
	unescaped = regexp.MustCompile(`[^\w.~!$&'()*+,;=:@/%-]`)
	// climb finds a segment that some server reads as "..", such as "..;x".
	climb = regexp.MustCompile(`(^|[/\\])[ +]*\.\.[. +]*($|[/\\;?#])`)

	errOutside = errors.New("path: must stay under the connection's base URL, as /contacts?page=2 does")
)

// resolve puts a path, with its query, under a base URL. The two are joined as
// text after a slash, so nothing in the path can become a host.
func resolve(base, target string) (string, error) {
	if len(target) > maxPath {
		return "", fmt.Errorf("path: %d bytes are over the limit of %d", len(target), maxPath)
	}
	target, _, _ = strings.Cut(target, "#")
	path, query, hasQuery := strings.Cut(target, "?")
	if absolute.MatchString(path) || !confined(path) {
		return "", errOutside
	}
	if path != "" {
		// With one of these left in, net/url would encode the path afresh and lose any %2F.
		path = unescaped.ReplaceAllStringFunc(path, url.PathEscape)
		base = strings.TrimRight(base, "/") + "/" + strings.TrimPrefix(path, "/")
	}
	if hasQuery {
		base += "?" + strings.ReplaceAll(query, " ", "%20")
	}
	return base, nil
}

// confined reports whether a path goes only downwards, however many times
// proxies and the server decode it.
func confined(path string) bool {
	for range maxDecodings + 1 {
		if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) || climb.MatchString(norm.NFKC.String(path)) {
			return false
		}
		decoded := escape.ReplaceAllStringFunc(path, func(code string) string {
			if text, err := url.PathUnescape(code); err == nil {
				return text
			}
			return "\x00" // %uXXXX, which only some servers read
		})
		if decoded == path {
			return true
		}
		path = decoded
	}
	return false
}

// reserved matches the headers that could replace the credential, send the
// request elsewhere, or have an echo come back in pieces or compressed.
var reserved = regexp.MustCompile(`^(authorization|host|connection|keep-alive|upgrade|te|trailer|transfer-encoding|content-length|expect|` +
	`range|request-range|accept-encoding|accept-charset|forwarded|destination|proxy-.*|x-(forwarded|original|rewrite|envoy|http-method|method)(-.*)?|x-host)$`)

func headers(r engine.FetchRequest) (http.Header, error) {
	h := http.Header{"User-Agent": {"tarry"}}
	if r.Key != "" {
		h.Set("Idempotency-Key", r.Key)
	}
	size := 0
	for name, value := range r.Headers {
		if reserved.MatchString(strings.ReplaceAll(strings.ToLower(name), "_", "-")) {
			return nil, fmt.Errorf("headers: a package may not set %.60q", name)
		}
		if size += len(name) + len(value); size > maxHeaders {
			return nil, fmt.Errorf("headers: are over the limit of %d KiB", maxHeaders>>10)
		}
		h.Set(name, value) // the transport refuses one that is not valid
	}
	return h, nil
}
