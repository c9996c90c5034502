package sim

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"
)

// trace is the story of a seed. It is formatted only if someone reads it.
type trace struct {
	start time.Time

	mu    sync.Mutex
	lines []line
}

type line struct {
	at          time.Duration
	who, format string
	args        []any
	// logged marks the engine's own words. They are no part of the replay, as a
	// worker that is being stopped may name any of several causes.
	logged bool
}

// longID matches the engine's ids, whose last six digits are enough to read by.
var longID = regexp.MustCompile(`\b(inc|call|apr|ntf)_[0-9a-f]+([0-9a-f]{6})`)

func (l line) String() string {
	return fmt.Sprintf("%10.4f %-12s %s", l.at.Seconds(), l.who, fmt.Sprintf(l.format, l.args...))
}

func (t *trace) add(l line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l.at = time.Since(t.start)
	t.lines = append(t.lines, l)
}

func (w *world) say(who, format string, args ...any) {
	w.trace.add(line{who: who, format: format, args: args})
}

// steps returns what two runs of a seed must have in common.
func (t *trace) steps() (steps []string) {
	for _, l := range t.lines {
		if !l.logged {
			steps = append(steps, l.String())
		}
	}
	return steps
}

// tail returns the last n lines, or all for 0.
func (t *trace) tail(n int) string {
	lines := t.lines
	if n > 0 {
		lines = lines[max(0, len(lines)-n):]
	}
	var text strings.Builder
	for _, l := range lines {
		fmt.Fprintln(&text, l)
	}
	return longID.ReplaceAllString(text.String(), "${1}_$2")
}

// logs puts the engine's log in the trace, and fails a seed on a panic that a
// handler has recovered from.
type logs struct{ w *world }

func (logs) Enabled(context.Context, slog.Level) bool { return true }
func (l logs) WithAttrs([]slog.Attr) slog.Handler     { return l }
func (l logs) WithGroup(string) slog.Handler          { return l }

func (l logs) Handle(ctx context.Context, r slog.Record) error {
	inv, ok := ctx.Value(invocationKey{}).(*invocation)
	if !ok {
		return nil
	}
	text := r.Message
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "error" || a.Key == "reason" || a.Key == "value" {
			text += ": " + a.Value.String()
		}
		return true
	})
	if strings.Contains(text, "panic: ") {
		l.w.mail.post(inv, "panic", func() { l.w.failf("the engine", "%s: %s", inv.name, text) })
	}
	if !inv.dead.Load() {
		l.w.trace.add(line{who: inv.name, format: "logs: %s", args: []any{text}, logged: true})
	}
	return nil
}
