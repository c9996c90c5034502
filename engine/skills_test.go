package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/turn"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

func skilled(t *testing.T, play func(*world)) {
	t.Helper()
	scenario(t, func(w *world) {
		must(w.process().Push(w.Context(), "shop", agent.Files{
			"agent.yaml":              []byte(shopYAML + "subagents: [shop]"),
			"skills/refunds/SKILL.md": []byte("---\nname: refunds\ndescription: How to refund\n---\nCheck the date."),
			"skills/refunds/rates.md": []byte("Ten percent."),
			"skills/secrets/SKILL.md": []byte("---\nname: secrets\ndescription: Other\n---\nHidden."),
		}))(w)
		play(w)
	})
}

func TestReadingASkillLeavesThePrefixStanding(t *testing.T) {
	skilled(t, func(w *world) {
		w.say("1", `skills_list {"skill":"refunds"}; skills_read {"skill":"refunds"}; skills_read {"skill":"refunds","path":"./rates.md"};`+
			`skills_read {"skill":"refunds","path":"../secrets/SKILL.md"}`)
		w.contains(w.requests[0].Messages[0].Text(), "- refunds: How to refund")
		for i, want := range []string{"SKILL.md\nrates.md", "Check the date.", "Ten percent.", "no such file"} {
			w.contains(w.messages()[2+2*i].Content, want)
		}
		w.everyRequestExtendsTheLast()
		w.contains(w.say("2", spawn(`skills_read {"skill":"refunds"}`)).Output, "Check the date.")
	})
}

// inFactory runs a child, and calls check while its authority is live.
func (w *world) inFactory(check func(context.Context, engine.Authority, turn.Manifest)) {
	w.Helper()
	called := false
	w.opts = append(w.opts, engine.WithSkillFactory(func(ctx context.Context, a engine.Authority, m turn.Manifest, tools []string) (engine.SkillHost, []string, error) {
		if !called {
			called = true
			if _, err := a.Session(ctx); err != nil {
				w.Errorf("a live authority fails: %v", err)
			}
			check(ctx, a, m)
		}
		return nil, tools, nil
	}))
	w.send("1", spawn("hello"))
	for more := true; more; {
		more, _ = w.invoke(w.Context()) // the child's worker may be superseded
	}
	w.equal(called, true)
}

func (w *world) unauthorised(what string, err error) {
	if !errors.Is(err, engine.ErrNoAuthority) {
		w.Errorf("%s: got %v, want ErrNoAuthority", what, err)
	}
}

func TestTheAuthorityFailsForEachChangedField(t *testing.T) {
	skilled(t, func(w *world) {
		var kept engine.Authority
		var session turn.Manifest
		w.inFactory(func(_ context.Context, a engine.Authority, m turn.Manifest) {
			kept, session = a, m
			for i := range reflect.TypeOf(m).NumField() {
				changed := m
				switch field := reflect.ValueOf(&changed).Elem().Field(i).Addr().Interface().(type) {
				case *string:
					*field += "x"
				case *int:
					*field++
				case *bool:
					*field = !*field
				case *time.Time:
					*field = field.Add(time.Millisecond)
				}
				w.unauthorised(reflect.TypeOf(m).Field(i).Name, a.Check(changed))
			}
		})
		w.unauthorised("after the run", kept.Check(session))
		w.unauthorised("the zero value", engine.Authority{}.Check(session))
		_, err := engine.Authority{}.Session(w.Context())
		w.unauthorised("the zero value", err)
		_, err = json.Marshal(kept)
		w.equal([]bool{err != nil, kept.ReaderCallable(), engine.Authority{}.ReaderCallable()}, []bool{true, true, false})
	})
}

func TestTheAuthorityEndsWithItsRun(t *testing.T) {
	for name, end := range map[string]func(*world, string){
		"cancelled": func(w *world, child string) {
			_, _ = w.process().Cancel(w.Context(), caller, engine.Ref{Session: child}, "")
		},
		"superseded": func(w *world, _ string) {
			_ = w.process().Run(w.Context(), w.queues.Runs.(*inmem.Queue).Messages()[0].Body)
		},
		"parent made again": func(w *world, _ string) {
			_ = w.process().DeleteSession(w.Context(), caller, "s")
			_, _ = w.process().Send(w.Context(), caller, main, request("1", "hello"))
		},
	} {
		skilled(t, func(w *world) {
			w.inFactory(func(ctx context.Context, a engine.Authority, _ turn.Manifest) {
				end(w, a.SessionID())
				_, err := a.Session(ctx)
				w.unauthorised(name, err)
			})
		})
	}
}

func TestAFactoryNarrowsTheCeilingAndCannotWidenIt(t *testing.T) {
	skilled(t, func(w *world) {
		w.opts = append(w.opts, engine.WithSkillFactory(func(context.Context, engine.Authority, turn.Manifest, []string) (engine.SkillHost, []string, error) {
			host := func(context.Context) ([]agent.Skill, error) {
				return []agent.Skill{{Name: "custom", Description: "Ours", Files: map[string]string{"SKILL.md": "From the host."}}}, nil
			}
			return host, []string{"skills_read", "email", "invented"}, nil
		}))
		turn := w.say("1", spawn(`email {} & lookup {} & skills_read {"skill":"custom"}`, `"read_only":true`))
		w.equal([]string{offered(w.requests[1]), w.ran()}, []string{"skills_read", ""})
		w.contains(w.requests[1].Messages[0].Text(), "- custom: Ours")
		w.contains(turn.Output, "From the host.")
	})
}
