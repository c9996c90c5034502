package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine"
)

// forkSessions forks some sessions while a turn runs, later, or as an approval opens.
func forkSessions(w *world) {
	if !w.chance(0.25) {
		return
	}
	made, left := map[*session][]string{}, 3
	fork := func(s *session) {
		if left--; left >= 0 {
			req := engine.ForkRequest{Name: fmt.Sprint("f", left), From: pick(w, append([]string{"main"}, made[s]...)...)}
			w.fork(s, req, func() { made[s] = append(made[s], req.Name) })
		}
	}
	for range pick(w, 1, 2) {
		t := pick(w, w.turns...)
		w.after(t.at+w.upTo(pick(w, time.Second, 5*time.Second, time.Minute)), func() { fork(t.session) })
	}
	w.onApproval(func(s *session, _ engine.Approval) {
		if w.chance(0.4) {
			fork(s)
		}
	})
}

// fork branches at the head or at any event before it, even inside a commit.
func (w *world) fork(s *session, req engine.ForkRequest, made func()) {
	point := pick(w, 1, w.rng.Float64())
	request(w, fmt.Sprintf("fork %s from %s of %s", req.Name, req.From, s.name()), func(ctx context.Context, e *engine.Engine) (engine.Branch, error) {
		req := req
		if point < 1 {
			events, err := e.Events(ctx, s.caller(), engine.Ref{Session: s.id, Branch: req.From}, engine.Page{Limit: 1000})
			if err != nil {
				return engine.Branch{}, err
			}
			if n := len(events.Data); n > 0 {
				req.At = new(1 + uint64(point*float64(events.Data[n-1].Seq)))
			}
		}
		return e.Fork(ctx, s.caller(), s.id, req)
	}, func(_ engine.Branch, refusal *engine.Error) {
		switch {
		case refusal == nil, refusal.Code == "branch_exists": // an earlier try made it
			made()
			w.useBranch(s, req)
		case refusal.Code != "session_not_found" && refusal.Code != "branch_merged" && !s.deleted:
			w.failf("the fork", "%s of %s was refused: %v", req.Name, s.name(), refusal)
		}
	})
}

// useBranch sends a fork its turns, and may race them with a merge.
func (w *world) useBranch(s *session, req engine.ForkRequest) {
	merges := w.chance(0.6)
	for i := range pick(w, 1, 1, 2) {
		t := &turn{session: s, branch: req.Name, id: fmt.Sprint(req.Name, "t", i), whenBusy: pick(w, "", "", "steer")}
		if merges {
			t.refusals = append(t.refusals, "branch_merged")
		}
		if s.deleted {
			t.refusals = append(t.refusals, "session_not_found", "branch_not_found")
		}
		w.turns = append(w.turns, t)
		w.after(w.upTo(pick(w, 100*time.Millisecond, 5*time.Second)), func() { w.sendByAPI(t) })
	}
	if merges {
		w.merge(s, req.Name, pick(w, "main", req.From), 3)
	}
}

func (w *world) merge(s *session, branch, into string, tries int) {
	send := func(ctx context.Context, e *engine.Engine) (engine.Branch, error) {
		return e.Merge(ctx, s.caller(), engine.Ref{Session: s.id, Branch: branch}, into)
	}
	told := func(_ engine.Branch, refusal *engine.Error) {
		switch {
		case refusal == nil:
			w.finally(func(h *history) {
				if !slices.ContainsFunc(h.lives, func(l *life) bool { return l.name == s.name() && l.branch == branch && l.has("branch.merged", "") }) {
					w.failf("the merge", "%s of %s was acknowledged, and did not happen", branch, s.name())
				}
			})
		case refusal.Code == "branch_busy":
			if w.reached["merge refused"]++; tries > 1 {
				w.merge(s, branch, into, tries-1)
			}
		case !s.deleted && (refusal.Code != "branch_merged" || into == "main"):
			w.failf("the merge", "%s of %s was refused: %v", branch, s.name(), refusal)
		}
	}
	w.after(w.upTo(pick(w, 3*time.Second, 20*time.Second)), func() { request(w, "merge "+branch+" of "+s.name(), send, told) })
}
