// Package reply reads what an HTTP answer says: its text, and the wait that it asks for.
package reply

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// sample is how much of a body is looked at to tell whether it is text.
const sample = 8 << 10

// Text decodes a body by the charset that contentType declares, which is UTF-8 if it
// names none that exists. The error says what the body is, if it is not text.
func Text(contentType string, body []byte) (string, error) {
	_, params, _ := mime.ParseMediaType(contentType)
	charset, err := htmlindex.Get(params["charset"])
	if err != nil {
		charset = unicode.UTF8
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), body)
	kind := http.DetectContentType(body)
	if err != nil || !isText(kind, body[:min(len(body), sample)], text[:min(len(text), sample)]) {
		if strings.HasPrefix(kind, "text/") {
			kind = "unknown format or charset"
		}
		return "", fmt.Errorf("the body is not text (%s, %d bytes)", kind, len(body))
	}
	return strings.ToValidUTF8(string(text), "\ufffd"), nil // the decoder that a UTF-8 mark selects checks nothing
}

// isText goes by the bytes, since any label may be wrong. A signature alone is not
// enough: that of a bitmap is "BM". A PDF, though, can be all ASCII.
func isText(kind string, raw, decoded []byte) bool {
	var all, controls, invalid, private int
	for _, r := range string(decoded) {
		if all++; r == utf8.RuneError {
			invalid++
		} else if isControl(r) {
			controls++
		} else if r >= 0xe000 && r <= 0xf8ff { // a tenth of any noise that is read as UTF-16
			private++
		}
	}
	switch {
	case kind == "application/pdf":
		return false
	case !strings.HasPrefix(kind, "text/") && kind != "application/octet-stream":
		return invalid == 0 && !bytes.ContainsFunc(raw, isControl)
	}
	return controls <= max(1, all/50) && invalid <= max(2, all/4) && private <= max(8, all/20)
}

// isControl leaves out what a terminal's output has: bell, backspace, spaces and escape.
func isControl(r rune) bool { return r < '\a' || r > '\r' && r < ' ' && r != '\x1b' }

// RetryAfter returns the wait that a header asks for, in seconds or as a date, or 0.
func RetryAfter(header http.Header) time.Duration {
	const longest = 100 * 365 * 24 * time.Hour // well short of an overflow
	value := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, err := strconv.ParseFloat(value, 64); (err == nil || errors.Is(err, strconv.ErrRange)) && seconds > 0 {
		return time.Duration(min(seconds, longest.Seconds()) * float64(time.Second))
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // the server's clock may differ from ours
	if err != nil {
		now = time.Now()
	}
	return min(max(at.Sub(now), 0), longest)
}
