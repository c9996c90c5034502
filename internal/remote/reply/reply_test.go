package reply_test

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tarry-run/tarry/internal/remote/reply"
)

func TestTextIsDecodedByItsDeclaredCharset(t *testing.T) {
	for _, c := range []struct{ label, body, want string }{
		{"text/plain; charset=iso-8859-1", "caf\xe9 \x80", "café €"},
		{`text/csv; Charset="Shift_JIS"`, "\x93\xfa\x96\x7b", "日本"},
		{"application/json; charset=utf-16le", "{\x00}\x00", "{}"},
		{"text/plain; charset=utf-16", "\xfe\xff\x00h\x00i", "hi"},
		{"text/plain; charset=iso-2022-jp", "\x1b$BF|K\\\x1b(B", "日本"},
		{"text/plain; charset=utf8mb4", "café", "café"},
		{"", "\ufeffcaf\xe9", "caf\ufffd"},
		{"application/octet-stream", "BMW 320i", "BMW 320i"},
		{"text/plain", "\x1b[31mred\x1b[0m\a\r\n", "\x1b[31mred\x1b[0m\a\r\n"},
		{"application/pdf", "", ""},
	} {
		if got, err := reply.Text(c.label, []byte(c.body)); got != c.want || err != nil {
			t.Errorf("%q as %s: got %q, %v", c.body, c.label, got, err)
		}
	}
}

func TestWhatIsNotTextIsRefusedWhateverItsLabel(t *testing.T) {
	noise := make([]byte, 4096)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	for body, kind := range map[string]string{
		"%PDF-1.4\n1 0 obj": "application/pdf", "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR": "image/png",
		"\xff\xd8\xff\xe0\x00\x10JFIF": "image/jpeg", "PK\x03\x04name": "application/zip", string(noise): "4096 bytes",
	} {
		for _, label := range []string{"", "application/json", "text/plain; charset=iso-8859-1", "text/html; charset=shift_jis", "text/plain; charset=utf-16"} {
			if got, err := reply.Text(label, []byte(body)); err == nil || !strings.Contains(err.Error(), kind) {
				t.Errorf("%s as %q: got %.20q, %v", kind, label, got, err)
			}
		}
	}
}

func TestRetryAfterIsSecondsOrADateOnTheServersClock(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "NaN": 0, "120": 2 * time.Minute, "1e999": 100 * 365 * 24 * time.Hour,
		"Mon, 01 Jan 2001 00:01:00 GMT": time.Minute, "Sun, 31 Dec 2000 00:00:00 GMT": 0,
	} {
		if got := reply.RetryAfter(http.Header{"Retry-After": {value}, "Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}}); got != want {
			t.Errorf("%q: got %s, want %s", value, got, want)
		}
	}
}
