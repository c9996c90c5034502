package connection

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

// A path is refused, or stays under the base URL. Nothing is sent.
func FuzzResolve(f *testing.F) {
	for _, seed := range []string{"/contacts?page=2 3#top", "a%2Fb", "/%252e%252e/x", "..;/x", "@other", `\..\x`, "．．/x", "?/../x", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		address, err := resolve("http://127.0.0.1:1/api", target)
		u, parseErr := url.Parse(address)
		if err != nil || parseErr != nil {
			return
		}
		if clean := path.Clean(strings.ReplaceAll(u.Path, `\`, "/")); u.Host != "127.0.0.1:1" || u.User != nil || !strings.HasPrefix(clean+"/", "/api/") {
			t.Errorf("%q leads to %s", target, address)
		}
	})
}
