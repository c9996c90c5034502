//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/host/stack"
	"github.com/tarry-run/tarry/internal/strictjson"
)

const (
	// Probes start probeEvery apart and overlap, so a slow one does not let a backlog
	// drain before the next.
	probes     = 9
	probeEvery = 400 * time.Millisecond
	// patience is the longest that a probe is waited for.
	patience = 45 * time.Second
	// approvals is how many calls of one step wait for a person.
	approvals = 8
)

// ours is the tenant of every probe.
var ours = engine.Caller{Tenant: "ours"}

// fairness times the same work on an idle stack, and then beside someone else's trouble.
// Each kind of trouble has a stack of its own, which is dropped with its backlog.
func fairness(ctx context.Context, dir string) {
	t := &table{header: []string{"Fairness", "Idle", "In trouble", "Ratio", "Slowest, as a ratio", "Target"}}
	for _, c := range []struct {
		name, target string
		probe        func(s *shared, ctx context.Context, session string)
		trouble      func(s *shared)
	}{
		{"A one-second turn behind another tenant's 2,000", "4", (*shared).turn, func(s *shared) {
			s.flood(ctx, engine.Caller{Tenant: "theirs"}, 2000, `{"agent": "slow", "input": "backlog"}`)
		}},
		{"The same, behind 500 sessions that get 429", "4", (*shared).turn, func(s *shared) {
			s.flood(ctx, ours, 500, `{"agent": "limited", "input": "backlog"}`)
		}},
		{"The same, behind a batch of 10,000", "4", (*shared).turn, func(s *shared) {
			s.flood(ctx, ours, 10_000, `{"agent": "slow", "input": "backlog", "priority": "batch"}`)
		}},
		{"8 approvals are listed while their webhook hangs", "1", (*shared).listApprovals, func(s *shared) { s.hangs.Store(true) }},
	} {
		s, stop := startShared(ctx, dir)
		idle := s.time(ctx, "idle", c.probe)
		c.trouble(s)
		troubled := s.time(ctx, "troubled", c.probe)
		if s.met.Load() == 0 {
			log.Panicf("%s: the trouble never began", c.name)
		}
		stop()

		usual, median, slowest := idle[probes/2], troubled[probes/2], troubled[probes-1]
		t.set(c.name, "%.0f ms", ms(usual))
		t.set(c.name, "%s%.0f ms", over(median), ms(median))
		t.set(c.name, "%s%.2f", over(median), ms(median)/ms(usual))
		t.set(c.name, "%s%.2f", over(slowest), ms(slowest)/ms(idle[probes-1]))
		t.set(c.name, "%s", c.target)
		log.Println(t.rows[len(t.rows)-1])
	}
	t.print()
}

// over marks a figure that comes from a probe that was given up.
func over(took time.Duration) string {
	if took >= patience {
		return "over "
	}
	return ""
}

// shared is the deployment of "tarry dev", with its models and its webhook.
type shared struct {
	*stack.Stack
	// hangs makes the webhook hang. met counts the requests that were part of the trouble.
	hangs atomic.Bool
	met   atomic.Int64
}

func startShared(ctx context.Context, dir string) (s *shared, stop func()) {
	s = new(shared)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice the client leave
		if s.hangs.Load() {
			s.met.Add(1)
			<-r.Context().Done()
		}
	}))
	s.Stack = must(stack.Open(ctx, stack.Config{DataDir: must(os.MkdirTemp(dir, "")), Logger: slog.New(slog.DiscardHandler), Options: []engine.Option{
		engine.WithProvider("slow", model.ProviderFunc(s.slow)),
		engine.WithProvider("limited", model.ProviderFunc(s.limited)),
		engine.WithProvider("asking", model.ProviderFunc(asking)),
		engine.WithTool(tool.New("pay", func(context.Context, tool.Call, struct{ Order int }) (string, error) { return "paid", nil })),
	}}))
	for name, definition := range map[string]string{
		"slow":    "model: {provider: slow}",
		"limited": "model: {provider: limited}",
		"asking":  fmt.Sprintf("model: {provider: asking}\ntools: [{name: pay, go: true}]\npolicy: {default: ask}\nwebhook: {url: %q}", webhook.URL),
	} {
		must(s.Engine.Push(ctx, name, agent.Files{"agent.yaml": []byte(definition)}))
	}
	working, cancel := context.WithCancel(ctx)
	var work sync.WaitGroup
	work.Go(func() { check(s.Work(working)) })
	return s, func() {
		cancel()
		work.Wait()
		webhook.Close()
		check(s.Close())
	}
}

func (s *shared) slow(ctx context.Context, req model.Request) (model.Reply, error) {
	if slices.ContainsFunc(req.Messages, func(m model.Message) bool { return m.Text() == "backlog" }) {
		s.met.Add(1)
	}
	select {
	case <-time.After(time.Second):
		return model.Reply{Message: model.Message{Role: model.Assistant, Parts: model.TextParts("done")}, Stop: model.Finished}, nil
	case <-ctx.Done():
		return model.Reply{}, ctx.Err()
	}
}

// limited fails as every provider does on a 429 with "Retry-After: 5".
func (s *shared) limited(context.Context, model.Request) (model.Reply, error) {
	s.met.Add(1)
	return model.Reply{}, &model.Error{Kind: model.Busy, Message: "429 Too Many Requests", RetryAfter: 5 * time.Second}
}

func asking(context.Context, model.Request) (model.Reply, error) {
	reply := model.Reply{Message: model.Message{Role: model.Assistant}, Stop: model.Finished}
	for i := range approvals {
		reply.Message.Calls = append(reply.Message.Calls, model.Call{ID: fmt.Sprint("call_", i), Name: "pay", Input: fmt.Sprintf(`{"Order":%d}`, i)})
	}
	return reply, nil
}

// send starts a session with a turn, given as the body of a POST.
func (s *shared) send(ctx context.Context, c engine.Caller, session, body string) engine.Turn {
	var req engine.TurnRequest
	check(strictjson.Decode([]byte(body), &req))
	return must(s.Engine.Send(ctx, c, engine.Ref{Session: session}, req))
}

func (s *shared) flood(ctx context.Context, c engine.Caller, sessions int, body string) {
	const parallel = 50
	var producers sync.WaitGroup
	for first := range parallel {
		producers.Go(func() {
			for i := first; i < sessions; i += parallel {
				s.send(ctx, c, fmt.Sprint("backlog", i), body)
			}
		})
	}
	producers.Wait()
}

// time returns how long each probe took, shortest first.
func (s *shared) time(ctx context.Context, name string, probe func(*shared, context.Context, string)) []time.Duration {
	took := make([]time.Duration, probes)
	var all sync.WaitGroup
	for i := range took {
		all.Go(func() {
			time.Sleep(time.Duration(i) * probeEvery)
			began := time.Now()
			probe(s, ctx, fmt.Sprint(name, i))
			took[i] = min(time.Since(began), patience)
		})
	}
	all.Wait()
	slices.Sort(took)
	return took
}

func (s *shared) turn(ctx context.Context, session string) {
	giveUp := time.Now().Add(patience)
	turn := s.send(ctx, ours, session, `{"agent": "slow", "input": "probe"}`)
	for !turn.Ended() && time.Now().Before(giveUp) {
		turn = must(s.Engine.Turn(ctx, ours, engine.Ref{Session: session}, turn.ID, time.Second))
		time.Sleep(time.Millisecond) // a turn that waits at a gate is returned at once
	}
	if turn.Ended() && turn.Output != "done" {
		log.Panicf("the turn went wrong: %+v", turn)
	}
}

func (s *shared) listApprovals(ctx context.Context, session string) {
	giveUp := time.Now().Add(patience)
	s.send(ctx, ours, session, `{"agent": "asking", "input": "probe"}`)
	pending := engine.ApprovalFilter{Status: "pending", Session: session}
	for time.Now().Before(giveUp) && len(must(s.Engine.Approvals(ctx, ours, pending, engine.Page{})).Data) < approvals {
		time.Sleep(2 * time.Millisecond)
	}
}
