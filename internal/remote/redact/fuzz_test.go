package redact_test

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/internal/remote/redact"
)

// No usual echo of a secret survives, wherever it stands.
func FuzzRedact(f *testing.F) {
	f.Add("0123456789", "Bearer ", "\n")
	f.Add(`a/b+c=<d>&"e" é\`, strings.Repeat("sk-x", 100), "sk-")
	f.Add("😀\t%41", "İ\xff", "")
	f.Add("\xff\xfe", "", "")
	f.Fuzz(func(t *testing.T, tail, before, after string) {
		secret := "sk-live-" + tail[:min(len(tail), 64)]
		r := redact.New(secret)
		quoted, _ := json.Marshal(secret)
		ascii := strings.NewReplacer("😀", `\ud83d\ude00`, "é", `\u00e9`).Replace(string(quoted))
		for _, echo := range []string{
			secret, string(quoted[1 : len(quoted)-1]), ascii[1 : len(ascii)-1], url.QueryEscape(secret), url.PathEscape(url.PathEscape(secret)),
			html.EscapeString(secret), strings.ToUpper(hex.EncodeToString([]byte(secret))),
		} {
			if got := r.Redact(before + echo + after); strings.Contains(got, echo) {
				t.Errorf("%q is still in %q", echo, got)
			}
		}
		if encoded := base64.StdEncoding.EncodeToString([]byte(before + secret + after)); !strings.Contains(r.Redact(encoded), "[redacted]") {
			t.Errorf("%q is still in %s", secret, encoded)
		}
	})
}
