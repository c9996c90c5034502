package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/records"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/store"
)

// meteredStore takes a few milliseconds over each request, so that writers meet, and counts.
type meteredStore struct {
	store.Store
	requests, lost, writeUnits, bytesRead atomic.Int64
}

// meter puts a meteredStore under every process that starts from now on.
func (w *world) meter() *meteredStore {
	m := &meteredStore{Store: w.store}
	w.through = m
	return m
}

func (m *meteredStore) travel() {
	m.requests.Add(1)
	time.Sleep(4*time.Millisecond + rand.N(4*time.Millisecond))
}

func (m *meteredStore) wrote(data []byte, err error) error {
	m.writeUnits.Add(int64(len(data)/1024 + 1))
	if errors.Is(err, store.ErrConflict) {
		m.lost.Add(1)
	}
	return err
}

func (m *meteredStore) Append(ctx context.Context, journal string, c store.Commit) error {
	m.travel()
	return m.wrote(c.Data, m.Store.Append(ctx, journal, c))
}

func (m *meteredStore) Put(ctx context.Context, r store.Record, expect store.Version) error {
	m.travel()
	return m.wrote(r.Data, m.Store.Put(ctx, r, expect))
}

func (m *meteredStore) Delete(ctx context.Context, key store.Key, expect store.Version) error {
	m.travel()
	return m.wrote(nil, m.Store.Delete(ctx, key, expect))
}

func (m *meteredStore) Read(ctx context.Context, journal string, from uint64, limit int) ([]store.Commit, error) {
	m.travel()
	commits, err := m.Store.Read(ctx, journal, from, limit)
	for _, c := range commits {
		m.bytesRead.Add(int64(len(c.Data)))
	}
	return commits, err
}

func (m *meteredStore) Last(ctx context.Context, journal string, upTo uint64) (store.Commit, error) {
	m.travel()
	c, err := m.Store.Last(ctx, journal, upTo)
	m.bytesRead.Add(int64(len(c.Data)))
	return c, err
}

func (m *meteredStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	m.travel()
	r, err := m.Store.Get(ctx, key)
	m.bytesRead.Add(int64(len(r.Data)))
	return r, err
}

func (m *meteredStore) List(ctx context.Context, r store.Range) ([]store.Record, error) {
	m.travel()
	page, err := m.Store.List(ctx, r)
	for _, record := range page {
		m.bytesRead.Add(int64(len(record.Data)))
	}
	return page, err
}

func (m *meteredStore) GetBlob(ctx context.Context, name string) ([]byte, error) {
	m.travel()
	data, err := m.Store.GetBlob(ctx, name)
	m.bytesRead.Add(int64(len(data)))
	return data, err
}

func (w *world) atMost(what string, got *atomic.Int64, limit int) {
	w.Helper()
	if w.Logf("%s: %d", what, got.Load()); got.Load() > int64(limit) {
		w.Errorf("%s: %d, want at most %d", what, got.Load(), limit)
	}
}

// workTogether gives every wake a worker of its own, as Lambda would, until all is still.
func (w *world) workTogether() {
	var workers sync.WaitGroup
	var busy atomic.Int64
	for {
		idle := busy.Load() == 0
		wakes := must(w.queues.Runs.Receive(w.Context(), 1, time.Hour, 0))(w)
		switch {
		case len(wakes) > 0:
			busy.Add(1)
			workers.Go(func() {
				defer busy.Add(-1)
				if err := errors.Join(w.process().Run(w.Context(), wakes[0].Body), w.queues.Runs.Delete(w.Context(), wakes[0].Receipt)); err != nil {
					w.Error(err)
				}
			})
		case idle:
			workers.Wait()
			return
		default:
			time.Sleep(5 * time.Millisecond)
		}
	}
}

func (w *world) botFacts() []string {
	return must(w.process().Memory(w.Context(), caller, "bot", "shop"))(w).Facts
}

// writeTogether has each of some sessions write the facts that it is given, and returns
// those that were accepted.
func (w *world) writeTogether(sessions int, facts func(session int) []string) (accepted []string, m *meteredStore) {
	m = w.meter()
	users := make([]user, sessions)
	for i := range users {
		users[i] = w.openAs("acme", fmt.Sprint("writer", i), engine.SessionFields{})
	}
	*m = meteredStore{Store: m.Store}
	var writers sync.WaitGroup
	for i, u := range users {
		writers.Go(func() {
			for _, fact := range facts(i) {
				switch got := u.serve("k", "memory.write", `{"scope":"bot","fact":%q}`, fact); {
				case !strings.HasPrefix(got, "error"):
					w.mu.Lock()
					accepted = append(accepted, fact)
					w.mu.Unlock()
				case !strings.Contains(got, "is full"):
					w.Error(got)
				}
			}
		})
	}
	writers.Wait()
	w.through = nil
	return accepted, m
}

func sortedSet(facts []string) []string { return slices.Compact(slices.Sorted(slices.Values(facts))) }

func TestSessionsThatRememberTogetherDoNotContend(t *testing.T) {
	serviced(t, func(w *world, ann user) {
		const sessions, each = 60, 5
		padding := strings.Repeat(".", 200)
		facts := func(session int) (own []string) {
			for i := range each {
				own = append(own, fmt.Sprintf("%02d/%d%s", session, each-i, padding))
			}
			return own
		}
		_, m := w.writeTogether(sessions, facts)
		w.atMost("lost puts", &m.lost, 0)
		w.atMost("write units", &m.writeUnits, sessions*each)
		w.atMost("requests", &m.requests, 4*sessions*each) // one finds the session
		kept := w.botFacts()
		for session := range sessions {
			w.equal(slices.DeleteFunc(slices.Clone(kept), func(f string) bool { return f[:2] != facts(session)[0][:2] }), facts(session))
		}

		ann.serve("k", "memory.write", `{"scope":"bot","fact":" %s "}`, kept[7])
		w.equal(w.botFacts(), kept)
		m = w.meter()
		w.botFacts()
		w.atMost("requests to read the scope", &m.requests, 1)
		w.check(w.process().DeleteMemory(w.Context(), caller, "bot", "shop"))
		w.equal(w.botFacts(), []string{})
	})
}

func TestWritersWhoFillAScopeTogetherKeepItsLimit(t *testing.T) {
	serviced(t, func(w *world, _ user) {
		accepted, _ := w.writeTogether(100, func(session int) []string { return []string{fmt.Sprintf("%02048d", session)} })
		w.equal(len(accepted), 64)
		w.equal(sortedSet(w.botFacts()), sortedSet(accepted))
	})
}

func TestWritersOfOneFactLeaveOne(t *testing.T) {
	serviced(t, func(w *world, _ user) {
		accepted, m := w.writeTogether(60, func(int) []string { return []string{"sells tea"} })
		w.equal([]any{len(accepted), w.botFacts()}, []any{60, []string{"sells tea"}})
		w.atMost("write units", &m.writeUnits, 2*60)
	})
}

func TestAScopeInOneRecordIsPartOfTheSet(t *testing.T) {
	serviced(t, func(w *world, ann user) {
		old := records.Memory{Facts: []string{"z", "a  b"}}
		for i := range 997 {
			old.Facts = append(old.Facts, fmt.Sprint(i))
		}
		must((&records.DB{Store: w.store}).Put(w.Context(), records.Write{Key: records.MemoryKey("acme", "bot", "shop"), Value: old}, store.Absent))(w)
		change := func(how, fact string) string { return ann.serve("k", how, `{"scope":"bot","fact":%q}`, fact) }
		change("memory.write", "a b")
		change("memory.write", "new")
		w.contains(change("memory.write", "one too many"), "is full")
		w.equal(w.botFacts(), append(slices.Clone(old.Facts), "new"))
		change("memory.forget", "z")
		change("memory.write", "z")
		w.equal(w.botFacts(), append(old.Facts[1:], "new", "z"))
		w.check(w.process().DeleteMemory(w.Context(), caller, "bot", "shop"))
		w.equal(w.botFacts(), []string{})
	})
}

func spawns(n int, more string) string {
	return strings.Join(slices.Repeat([]string{`spawn_agent {"agent":"shop","task":` + more + `}`}, n), " & ")
}

func (w *world) count(eventType string) (n int) {
	for page := (engine.Page{Limit: 1000}); ; {
		list := must(w.process().Events(w.Context(), caller, main, page))(w)
		for _, e := range list.Data {
			if e.Type == eventType {
				n++
			}
		}
		if len(list.Data) < page.Limit {
			return n
		}
		page.After = *list.Next
	}
}

func (w *world) noLetterIsLeft() {
	w.Helper()
	s, _, err := records.Get[struct{ Incarnation string }](w.Context(), &records.DB{Store: w.store}, records.SessionKey("acme", "s"))
	w.check(err)
	w.equal(must(w.store.List(w.Context(), store.Range{Space: "acme/" + s.Incarnation + "/main", Prefix: "mail", Limit: 1}))(w), []store.Record{})
}

func TestChildrenThatSpeakTogetherCostInProportion(t *testing.T) {
	for _, c := range []struct{ name, task, yaml, event string }{
		{"end", `"hello"`, "", "child.completed"},
		{"ask", `"refund {\"order\":\"17\"}"`, "", "approval.requested"},
		{"warn", `"hello"`, "mcp: [{name: down, url: 'http://127.0.0.1/mcp'}]", "warning"},
	} {
		for _, n := range []int{60, 240} {
			t.Run(fmt.Sprint(c.name, n), func(t *testing.T) {
				scenario(t, func(w *world) {
					w.listTools = serverIsDown
					w.push("shop", shopYAML+"subagents: [shop]\nlimits: {pending_approvals: 240}\n"+c.yaml)
					w.send("t", spawns(n, c.task))
					must(w.invoke(w.Context()))(w)
					before, m := w.count(c.event), w.meter()
					w.workTogether()
					w.through = nil
					w.equal(w.count(c.event)-before, n)
					w.atMost("lost puts", &m.lost, 0)
					w.atMost("requests", &m.requests, 25*n)
					w.atMost("bytes read", &m.bytesRead, 10_000*n)
					w.noLetterIsLeft()
				})
			})
		}
	}
}

func TestABusyRootListsItsChildsApproval(t *testing.T) {
	scenario(t, func(w *world) {
		w.push("shop", shopYAML+"subagents: [shop]")
		var listed int
		w.tool = func(context.Context, tool.Call) (tool.Result, error) {
			time.Sleep(2 * time.Second)
			listed = len(w.pending())
			return tool.Result{}, nil
		}
		w.send("t", spawns(1, `"refund {\"order\":\"17\"}","wait":false`)+"; lookup {}")
		w.workTogether()
		w.equal(listed, 1)
	})
}

// dyingStore ends its process just after one of its writes.
type dyingStore struct {
	store.Store
	left int
	kill func()
}

func (s *dyingStore) after(err error) error {
	if s.left--; s.left == 0 {
		s.kill()
		return context.Canceled
	}
	return err
}

func (s *dyingStore) Append(ctx context.Context, journal string, c store.Commit) error {
	return s.after(s.Store.Append(ctx, journal, c))
}

func (s *dyingStore) Put(ctx context.Context, r store.Record, expect store.Version) error {
	return s.after(s.Store.Put(ctx, r, expect))
}

func (s *dyingStore) Delete(ctx context.Context, key store.Key, expect store.Version) error {
	return s.after(s.Store.Delete(ctx, key, expect))
}

func TestLettersArriveOnceWhereverAWorkerDies(t *testing.T) {
	for writes, died := 1, true; died; writes++ {
		scenario(t, func(w *world) {
			w.listTools = serverIsDown
			w.push("shop", shopYAML+"subagents: [shop]\nmcp: [{name: down, url: 'http://127.0.0.1/mcp'}]")
			w.send("t", spawns(2, `"hello"`))
			must(w.invoke(w.Context()))(w)
			ctx, kill := context.WithCancel(w.Context())
			defer kill()
			w.through = &dyingStore{Store: w.store, left: writes, kill: kill}
			for more := true; more && ctx.Err() == nil; {
				more, _ = w.invoke(ctx)
			}
			died, w.through = ctx.Err() != nil, nil
			w.work()
			turn := w.turn("t")
			w.equal([]any{turn.Status, turn.Usage.OutputTokens, w.count("child.completed"), w.count("warning")}, []any{"completed", 40, 2, 3})
			w.noLetterIsLeft()
		})
	}
}

func serverIsDown(context.Context, agent.MCPServer) ([]agent.MCPTool, error) {
	return nil, errors.New("down")
}
