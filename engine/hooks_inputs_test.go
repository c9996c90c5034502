package engine_test

import (
	"context"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/js/pack"
)

// censor rejects a step whose inputs hold the word secret.
func censor(_ capabilities, payload string) (string, error) {
	if strings.Contains(payload, "secret") {
		return `{"kind":"reject","reason":"no secrets"}`, nil
	}
	return "", nil
}

func (w *world) neverShown(text string) {
	w.Helper()
	for _, r := range w.requests {
		for _, m := range r.Messages {
			if strings.Contains(m.Text(), text) {
				w.Fatalf("the model was shown %q", m.Text())
			}
		}
	}
}

func TestACancelDoesNotTakeAnInputPastPreStep(t *testing.T) {
	p := goPackage{pack.PreStep: censor}
	packaged(t, p, func(w *world) {
		p[pack.PreStep] = func(host capabilities, payload string) (string, error) {
			must(w.process().Cancel(w.Context(), caller, main, "1"))(w)
			return censor(host, payload)
		}
		w.equal(w.say("1", "a secret").Status, "cancelled")
		w.equal(w.say("2", "hello").Status, "completed")
		w.neverShown("secret")
	})
}

func TestASteerDuringACompactionPassesPreStep(t *testing.T) {
	packaged(t, goPackage{pack.PreStep: censor}, func(w *world) {
		w.say("1", strings.Repeat("hello ", 500))
		usual := w.model
		w.model = func(context.Context, model.Request) (model.Reply, error) {
			w.model = usual
			w.check(w.sendWhenBusy("3", "a secret", "steer"))
			return model.Reply{}, &model.Error{Kind: model.Overflow}
		}
		w.equal(w.say("2", "hello").Status, "completed")
		w.failed(w.turn("3"), "turn_refused")
		w.neverShown("secret")
	})
}
