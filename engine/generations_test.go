package engine_test

import (
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine"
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

func TestADeletedAgentFinishesWhatItBeganAndKeepsItsRetention(t *testing.T) {
	scenario(t, func(w *world) {
		e := w.process()
		w.push("shop", shopYAML+"retention: 10d")
		w.push("shop", shopYAML)
		kept := must(e.Revert(w.Context(), "shop", ""))(w)
		w.say("1", `refund {"order":"1"}`)

		w.equal(e.DeleteAgent(w.Context(), "shop"), nil)
		w.contains(e.DeleteAgent(w.Context(), "shop").Error(), `no agent "shop"`)
		for _, g := range must(e.Agents(w.Context(), engine.Page{}))(w).Data {
			w.equal(g.Agent == "shop", false)
		}
		must(w.decide(w.pending()[0].ID, "approve"))(w)
		w.work()
		w.equal(w.turn("1").Status, "completed")
		w.equal(w.say("2", "hello").Error.Code, "agent_not_found")
		w.later(9 * day)
		w.equal(w.sessions(), 1)
		w.later(2 * day)
		w.equal(w.sessions(), 0)

		w.push("shop", shopYAML)
		w.equal(must(e.Revert(w.Context(), "shop", ""))(w).ID, kept.ID)
	})
}

func TestATurnForAnAgentThatWasDeletedFailsWhateverItBrings(t *testing.T) {
	scenario(t, func(w *world) {
		w.say("1", "hello")
		w.check(w.process().DeleteAgent(w.Context(), "shop"))
		w.failed(w.sayWith("2", "hello", blocks(`[{"type":"cart","content":"tea"}]`)), "agent_not_found")
	})
}
