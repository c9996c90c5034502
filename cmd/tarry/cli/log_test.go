package cli

import (
	"regexp"
	"strings"
	"testing"
)

func TestTheLogIsShortUnlessVerbose(t *testing.T) {
	for verbose, want := range map[bool]string{
		false: `[s] turn completed agent=support duration_ms=12
WARN [s] turn failed tenant=acme branch=b turn=t2 error="no\n\x1b[2J"
`,
		true: `[s] call started tool=refund
[s] turn completed agent=support turn=t1 duration_ms=12
WARN [s] turn failed tenant=acme branch=b turn=t2 error="no\n\x1b[2J"
`,
	} {
		var out strings.Builder
		log := (&app{stderr: &out}).logger(verbose).With("session", "s")
		log.Info("call started", "tool", "refund")
		log.Info("turn completed", "tenant", "default", "branch", "main", "agent", "support", "turn", "t1", "duration_ms", 12)
		log.Warn("turn failed", "tenant", "acme", "branch", "b", "turn", "t2", "error", "no\n\x1b[2J")
		if got := regexp.MustCompile(`\d\d:\d\d:\d\d `).ReplaceAllString(out.String(), ""); got != want {
			t.Errorf("verbose %v logged\n%swant\n%s", verbose, got, want)
		}
	}
}
