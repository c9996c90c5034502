package e2e_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
)

// behind registers the provider "gateway", which passes to the fake model what check lets through.
func behind(check func(*world, model.Request) error) option {
	return func(w *world) {
		withEngine(engine.WithProvider("gateway", model.ProviderFunc(func(ctx context.Context, req model.Request) (model.Reply, error) {
			if err := check(w, req); err != nil {
				return model.Reply{}, err
			}
			return w.model.Complete(ctx, req)
		})))(w)
	}
}

func TestABadSettingThatIsRevertedCostsNoMemory(t *testing.T) {
	scenario(t, func(w *world) {
		const good = `model: {provider: gateway}`
		w.push(good)
		w.model.play(says("noted"))
		var inputs []string
		say := func(input, status string) engine.Turn {
			inputs = append(inputs, input)
			return w.await(w.send("s", input), status)
		}
		for i := range 6 {
			say(fmt.Sprint("fact ", i), "completed")
		}
		w.push(`model: {provider: gateway, options: {temperature: 7}}`)
		for i := range 3 {
			failure := say(fmt.Sprint("unheard ", i), "failed").Error
			equal(w, "the failure", []string{failure.Code, failure.Message}, []string{"model_rejected", "the messages are too long"})
		}
		w.push(good)
		w.restart()
		say("what do you know?", "completed")
		equal(w, "the inputs that the model is shown", texts(w.model.shown(model.User)), inputs)
		equal(w, "its replies", len(w.model.shown(model.Assistant)), 6)
		equal(w, "rollbacks and summaries", len(w.events("s", "window."))+len(w.events("s", "compaction.")), 0)
	}, behind(func(_ *world, req model.Request) error {
		if strings.Contains(string(req.Model.Options), "temperature") {
			return &model.Error{Kind: model.Overflow, Message: "the messages are too long"}
		}
		return nil
	}))
}

func TestFiftyTurnsOutliveAnOutage(t *testing.T) {
	many := func(w *world) int {
		if w.config.AWS && !*long { // the emulator serves one request at a time
			return 5
		}
		return 50
	}
	for answers, keys := range map[string]string{
		"usual": "",
		"spare": ", fallback_after: 1s, fallback: [{provider: fake, name: spare}]",
	} {
		t.Run(answers, func(t *testing.T) {
			// The outage takes each turn after its call. With no fallback it ends once every
			// turn has met it.
			var mu sync.Mutex
			met := map[*world]map[string]bool{}
			outage := behind(func(w *world, req model.Request) error {
				called := slices.ContainsFunc(req.Messages, func(m model.Message) bool { return m.Role == model.Tool })
				mu.Lock()
				defer mu.Unlock()
				if !called || answers == "usual" && len(met[w]) == many(w) {
					return nil
				}
				if met[w] == nil {
					met[w] = map[string]bool{}
				}
				met[w][req.CacheKey] = true
				return &model.Error{Kind: model.Transient, Message: "502 Bad Gateway"}
			})
			scenario(t, func(w *world) {
				w.push(`model: {provider: gateway, name: usual` + keys + `}
tools: [{name: pay, http: {url: "$TOOLS/pay"}}]
policy: {allow: [pay]}`)
				w.model.play(calls(call("pay", "{}")), says("paid"))
				var turns []engine.Turn
				for i := range many(w) {
					turns = append(turns, w.send(fmt.Sprint("s", i), "pay"))
				}
				w.runEveryWake()
				for _, turn := range turns {
					w.eventually("turn "+turn.ID+" to end", func() bool {
						if turn = w.refresh(turn); turn.Status == "waiting" { // for a timer, on a slow machine
							_, err := w.stack.Invoke(w.ctx, "sweep", []byte("{}"))
							w.ok(err)
						}
						return turn.Ended()
					})
					equal(w, "the answer and its model", []string{turn.Output, turn.Model}, []string{"paid", answers})
				}
				equal(w, "payments", len(w.tools.calls("pay")), many(w))
				w.contains(strings.Join(w.events("s0", "step."), " "), "step.deferred")
			}, outage, byHand)
		})
	}
}
