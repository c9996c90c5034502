package engine_test

import (
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/codec"
)

// storeUnchecked puts files in the place of a generation's, as if a release with
// other rules had pushed them.
func (w *world) storeUnchecked(generation string, files agent.Files) {
	w.Helper()
	data, _, err := codec.Encode(map[string]any{"files": files})
	w.check(err)
	w.check(w.store.PutBlob(w.Context(), "!agents/shop/"+generation, data))
}

func TestAStoredGenerationThatBreaksARuleOfPushStillRunsItsTurn(t *testing.T) {
	definition := func(yaml string) agent.Files { return agent.Files{"agent.yaml": []byte(yaml)} }
	for rule, files := range map[string]agent.Files{
		"limits.depth":     definition(shopYAML + "limits: {depth: 65}"),
		"did you mean":     definition(strings.Replace(shopYAML, "[email,", "[emial, email,", 1)),
		"entries are over": definition(strings.Replace(shopYAML, "[email,", "["+strings.Repeat("email, ", 1024), 1)),
		"64 KiB":           definition(strings.Replace(shopYAML, "{type: number}", "{title: "+strings.Repeat("x", 64<<10)+"}", 1)),
		"1 MiB":            definition(shopYAML + "#" + strings.Repeat("x", 1<<20)),
		"description is required": {
			"agent.yaml": []byte(shopYAML), "skills/tone/SKILL.md": []byte("---\nname: tone\n---\nBe brief."),
		},
	} {
		t.Run(rule, func(t *testing.T) {
			scenario(t, func(w *world) {
				_, err := w.process().Push(w.Context(), "shop", files)
				w.refused(err, "invalid_agent")
				w.contains(err.Error(), rule)

				waiting := w.say("1", `refund {"order":"17"}; email {}`)
				w.storeUnchecked(waiting.Generation, files)
				must(w.decide(waiting.WaitingOn[0].ID, "approve"))(w)
				w.work()
				w.equal(w.turn("1").Status, "completed")
				w.equal(w.ran(), "refund email")
			})
		})
	}
}
