package e2e_test

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/internal/store"
)

// fork forks main of session s, and returns the world as seen on the branch.
// That does not outlive a restart.
func (w *world) fork(name string) *world {
	w.Helper()
	_, err := w.api.Fork(w.ctx, "s", engine.ForkRequest{Name: name})
	w.ok(err)
	branch := *w
	branch.api = w.api.OnBranch(name)
	return &branch
}

func TestBranchesRunSideBySideAndMerge(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(gatedAgent)
		w.model.play(says("hi"))
		w.ask("s", "shared")
		b := w.fork("b")
		w.model.play(calls(call("mail", "{}")), says("the verdict"))
		release := w.tools.hold("mail")
		onBranch := b.send("s", "left")
		w.awaitCalls("mail", 1)
		onMain := w.send("s", "right")
		w.awaitCalls("mail", 2)
		parent, forked := w.model.requests()[0], w.model.requests()[1]
		equal(w, "the fork's prefix", forked.Messages[:len(parent.Messages)], parent.Messages)
		equal(w, "its cache key", forked.CacheKey, parent.CacheKey)
		_, err := w.api.Merge(w.ctx, "s", "b", "")
		w.refused(err, http.StatusConflict)

		release()
		b.answer(onBranch)
		w.answer(onMain)
		equal(w, "the branch's inputs", b.said("s", "user"), []string{"shared", "left"})
		equal(w, "main's inputs", w.said("s", "user"), []string{"shared", "right"})
		_, err = w.api.Merge(w.ctx, "s", "b", "")
		w.ok(err)
		w.model.play(says("noted"))
		w.ask("s", "and?")
		w.contains(encode(w.model.shown(model.User)), "branch:b", "the verdict")
		w.enqueue(w.stack.Queues.Turns, "s", `{"session_id": "s", "branch": "b", "input": "more"}`)
		equal(w, "a turn for the merged branch", w.notified("turn.rejected").Turn.Error.Code, "branch_merged")
	})
}

func TestAForkRepeatsNothingThatWasOpen(t *testing.T) {
	t.Parallel()
	for name, input := range map[string]string{"approval": "pay 5", "child": "down pay 5"} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.push(treeAgent())
				sent := w.send("s", input)
				a := w.pending("s", 1)[0]
				children := len(w.children("s"))
				b := w.fork("b")
				b.await(sent, "cancelled")
				b.ask("s", "hello")
				w.contains(b.said("s", "tool")[0], "Outcome unknown")
				equal(w, "approvals", w.approvals("s", ""), []engine.Approval{a})

				w.decide(a, approve)
				equal(w, "main's answer", w.answer(sent), "pay: "+amount(5))
				b.ask("s", "hello again")
				w.ran("pay", amount(5))
				equal(w, "main's children", len(w.children("s")), children)
				equal(w, "the fork's results", len(b.said("s", "tool")), 1)
			})
		})
	}
}

func TestAForkCostsTheSameHoweverLongItsSession(t *testing.T) {
	scenario(t, func(w *world) {
		w.push(echoAgent)
		// Only forks go through this engine, so it counts nothing else.
		counted := &writeCounter{Store: w.stack.Store}
		forker := engine.New(engine.Config{Store: counted, Queues: w.stack.Queues})
		caller, last := engine.Caller{Tenant: "default"}, w.scale(1000, 20)
		for n := 1; n <= last; n++ {
			name := strconv.Itoa(n)
			sent, err := w.stack.Engine.Send(w.ctx, caller, engine.Ref{Session: "s"}, turnRequest("", name))
			w.ok(err)
			w.invokeRun(w.ctx)
			if n != 2 && n != last {
				continue
			}
			w.answer(sent)
			_, err = forker.Fork(w.ctx, caller, "s", engine.ForkRequest{Name: name})
			w.ok(err)
			equal(w, "writes at turn "+name, counted.writes.Swap(0), 2)
			if size := counted.bytes.Swap(0); size > 1024 {
				w.Errorf("the fork at turn %d wrote %d bytes", n, size)
			}
		}
		w.api = w.api.OnBranch(strconv.Itoa(last))
		sent := w.send("s", "more")
		w.invokeRun(w.ctx)
		w.answer(sent)
		equal(w, "the fork's inputs", len(w.said("s", "user")), last+1)
	}, byHand)
}

type writeCounter struct {
	store.Store
	writes, bytes atomic.Int64
}

func (s *writeCounter) count(data []byte) {
	s.writes.Add(1)
	s.bytes.Add(int64(len(data)))
}

func (s *writeCounter) Append(ctx context.Context, journal string, c store.Commit) error {
	s.count(c.Data)
	return s.Store.Append(ctx, journal, c)
}

func (s *writeCounter) Put(ctx context.Context, r store.Record, expect store.Version) error {
	s.count(r.Data)
	return s.Store.Put(ctx, r, expect)
}

func (s *writeCounter) PutBlob(ctx context.Context, name string, data []byte) error {
	s.count(data)
	return s.Store.PutBlob(ctx, name, data)
}
