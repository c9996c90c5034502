package cli

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tarry-run/tarry/internal/termtext"
)

// routine has the messages that come many times in a turn that is going well.
var routine = []string{"model replied", "call started", "call finished", "wait ended"}

// terminalLog is a log for a person to watch: a short line for each record, which
// starts with its session.
type terminalLog struct {
	app     *app
	verbose bool
	writing *sync.Mutex

	attrs []slog.Attr
	group string
}

func (a *app) logger(verbose bool) *slog.Logger {
	return slog.New(terminalLog{app: a, verbose: verbose, writing: new(sync.Mutex)})
}

func (h terminalLog) Enabled(_ context.Context, level slog.Level) bool {
	return h.verbose || level >= slog.LevelInfo
}

func (h terminalLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Clone(h.attrs)
	for _, attr := range attrs {
		h.attrs = append(h.attrs, h.qualify(attr))
	}
	return h
}

func (h terminalLog) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h terminalLog) qualify(attr slog.Attr) slog.Attr {
	return slog.Attr{Key: h.group + attr.Key, Value: attr.Value.Resolve()}
}

func (h terminalLog) Handle(_ context.Context, r slog.Record) error {
	if !h.verbose && r.Level < slog.LevelWarn && slices.Contains(routine, r.Message) {
		return nil
	}
	attrs := slices.Clone(h.attrs)
	for attr := range r.Attrs {
		attrs = append(attrs, h.qualify(attr))
	}
	lead, rest := []string{r.Time.Format(time.TimeOnly)}, []string{termtext.Line(r.Message)}
	if r.Level >= slog.LevelWarn {
		lead = append(lead, r.Level.String())
	}
	for _, attr := range attrs {
		switch value := logValue(attr.Value.String()); {
		case attr.Value.String() == "":
		case attr.Key == "session":
			lead = append(lead, "["+value+"]")
		case attr.Key == "tenant" && value == "default", attr.Key == "branch" && value == "main":
		case (attr.Key == "turn" || attr.Key == "call") && !h.verbose && r.Level < slog.LevelWarn:
		default:
			rest = append(rest, attr.Key+"="+value)
		}
	}
	h.writing.Lock()
	defer h.writing.Unlock()
	h.app.notef("%s", strings.Join(append(lead, rest...), " "))
	return nil
}

// logValue quotes text that could pass for more than one value, or for a line of ours.
func logValue(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}
