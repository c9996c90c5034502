package redact_test

import (
	"strings"
	"testing"

	"github.com/tarry-run/tarry/internal/remote/redact"
)

func TestEchoesAreFoundWhereverTheyFall(t *testing.T) {
	r := redact.New("", "k3y/Of+it", "Of+it-and-more", "<?>")
	for gap := 0; gap < 500; gap += 7 {
		filler := "İ k3y \xff" + strings.Repeat(" ", gap)
		echoes := []string{"", "k3y/Of+it", `K3Y\/of\u002Bit`, "k3y%252FOf%252Bit", "k3y/Of+it-and-more", "&lt;?&gt;", ""}
		if got, want := r.Redact(strings.Join(echoes, filler)), filler+strings.Repeat("[redacted]"+filler, 5); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}
