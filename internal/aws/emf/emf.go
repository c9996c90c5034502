// Package emf turns the engine's log lines into CloudWatch metrics, in the
// embedded metric format. A metric costs no request, and the line that made it
// says which session it came from.
package emf

import (
	"context"
	"log/slog"
)

// metric takes its value from the attribute key, or counts 1 without one.
type metric struct {
	Name string `json:"Name"`
	Unit string `json:"Unit"`
	key  string
}

var turnDuration = metric{"TurnDuration", "Milliseconds", "duration_ms"}

// metrics lists what each message is counted as.
var metrics = map[string][]metric{
	"turn completed":       {{"TurnsCompleted", "Count", ""}, turnDuration},
	"turn failed":          {{"TurnsFailed", "Count", ""}, turnDuration},
	"turn cancelled":       {{"TurnsCancelled", "Count", ""}},
	"wait began":           {{"Waits", "Count", ""}},
	"wait ended":           {{"WaitDuration", "Milliseconds", "duration_ms"}},
	"call outcome unknown": {{"UnknownOutcomes", "Count", ""}},
	"model replied": {
		{"InputTokens", "Count", "input_tokens"},
		{"OutputTokens", "Count", "output_tokens"},
		{"CacheReadTokens", "Count", "cache_read_tokens"},
		{"CacheWriteTokens", "Count", "cache_write_tokens"},
		{"CostUSD", "None", "cost_usd"},
	},
}

// stackMetrics are those that belong to no agent.
var stackMetrics = map[string][]metric{
	"sweep began":        {{"Sweeps", "Count", ""}},
	"timers are overdue": {{"OverdueTimers", "Count", "overdue_timers"}},
}

type directive struct {
	Namespace  string     `json:"Namespace"`
	Dimensions [][]string `json:"Dimensions"`
	Metrics    []metric   `json:"Metrics"`
}

type metadata struct {
	Timestamp  int64       `json:"Timestamp"`
	Directives []directive `json:"CloudWatchMetrics"`
}

// dimensions give each metric by agent and in total. A tenant would make the
// number of metrics, and so the bill, unbounded.
var dimensions = [][]string{{"agent"}, {}}

// Wrap adds metrics in a namespace to the lines that next writes, which must be JSON.
func Wrap(next slog.Handler, namespace string) slog.Handler { return handler{next, namespace} }

type handler struct {
	slog.Handler
	namespace string
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.namespace}
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	wanted, by := metrics[r.Message], dimensions
	ofStack := stackMetrics[r.Message] != nil
	if ofStack {
		wanted, by = stackMetrics[r.Message], [][]string{{}}
	}
	if wanted == nil {
		return h.Handler.Handle(ctx, r)
	}
	values := map[string]slog.Value{"": slog.IntValue(1)}
	r.Attrs(func(a slog.Attr) bool {
		values[a.Key] = a.Value
		return true
	})
	if _, ours := values["agent"]; !ours && !ofStack {
		return h.Handler.Handle(ctx, r)
	}
	r = r.Clone()
	d := directive{Namespace: h.namespace, Dimensions: by}
	for _, m := range wanted {
		if value, ok := values[m.key]; ok {
			d.Metrics = append(d.Metrics, m)
			r.AddAttrs(slog.Attr{Key: m.Name, Value: value})
		}
	}
	if d.Metrics != nil {
		r.AddAttrs(slog.Any("_aws", metadata{r.Time.UnixMilli(), []directive{d}}))
	}
	return h.Handler.Handle(ctx, r)
}
