package extend

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/enginetest"
)

func TestTheConciergeCountsWordsAndNeverHearsACard(t *testing.T) {
	enginetest.Run(t, Options(), func(t *testing.T, e *enginetest.Engine) {
		e.PushDir("agents/concierge")
		s := e.NewSession(engine.SessionFields{Agent: "concierge"})
		s.Send("Charge 4111 1111 1111 1111 please")

		var said []string
		for _, m := range s.Messages() {
			said = append(said, m.Role+": "+m.Content)
		}
		want := []string{"user: Charge [card] please", "assistant: ", "tool: 3", "assistant: I heard 3 words: Charge [card] please"}
		if diff := cmp.Diff(want, said); diff != "" {
			t.Errorf("the conversation (-want +got):\n%s", diff)
		}
	})
}

func TestAHostedModelIsNotSentACard(t *testing.T) {
	enginetest.Run(t, Options(), func(t *testing.T, e *enginetest.Engine) {
		e.Push("shop", "model: {provider: anthropic, name: any}")
		e.NewSession(engine.SessionFields{Agent: "shop"}).Send("Use 5555-5555-5555-4444")

		if got, want := e.Requests()[0].Messages[0].Text(), "Use [card]"; got != want {
			t.Errorf("the model was sent %q, want %q", got, want)
		}
	})
}
