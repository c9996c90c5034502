package isolate

import (
	"testing"
	"time"

	"github.com/tarry-run/tarry/internal/js/pack"
)

func BenchmarkHook(b *testing.B) {
	in := module(`export const hooks = {"tools/post-execute": ({result}) => ({...result, content: result.content.trim()})}`)
	payload := map[string]any{"call": map[string]any{"id": "c1", "name": "look_up"}, "result": pack.Result{Content: " shipped "}}
	hook := func(b *testing.B, p *Pool) {
		if out, err := p.Hook(b.Context(), in, pack.PostExecute, payload); err != nil || out == nil {
			b.Fatal(out, err)
		}
	}
	b.Run("cold", func(b *testing.B) {
		for b.Loop() {
			p := New(nil)
			hook(b, p)
			p.Close()
		}
	})
	// With no pause between calls, each waits for its VM to be made.
	b.Run("warm", func(b *testing.B) {
		p := newPool(b)
		hook(b, p)
		for b.Loop() {
			hook(b, p)
		}
	})
}

// BenchmarkDeadline reports how long after its deadline the slowest call returned.
func BenchmarkDeadline(b *testing.B) {
	for name, body := range endless {
		b.Run(name, func(b *testing.B) {
			p, in := newPool(b), tool(body)
			in.Package.Timeout = 100 * time.Millisecond
			var worst time.Duration
			for b.Loop() {
				wantContent(b, p, tool(`return 1`), "1")
				start := time.Now()
				_, err := run(b, p, in)
				worst = max(worst, time.Since(start)-in.Package.Timeout)
				wantError(b, err, "deadline")
			}
			b.ReportMetric(worst.Seconds()*1000, "worst-ms-late")
		})
	}
}
