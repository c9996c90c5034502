package stored

import (
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/server/handler"
	"github.com/tarry-run/tarry/internal/store"
)

// ending is what comes of a fixture when all its work is done.
type ending struct {
	Letters []handler.Letter
	// Turns has the outcomes of each branch's turns.
	Turns map[string][]string
	// Merged has the branch that each was merged into.
	Merged                          map[string]string
	Paid, Charged, Posted, Notified []string
	// Sessions are those that outlive retention.
	Sessions []string
}

// finish serves every queue, answers every question and lets every timer fire.
// It fails the test if any work is then left.
func (w *world) finish() (end ending) {
	ctx := w.Context()
	end.Letters = must(handler.Redrive{Action: handler.SendBack}.Run(ctx, w.queues))(w)
	w.serve(ctx)
	w.sweepAfter(0)
	w.answerAll()
	w.sweepAfter(2 * time.Hour) // past busy models, schedules and deltas, and short of any expiry

	e := w.reader()
	end.Turns, end.Merged = map[string][]string{}, map[string]string{}
	w.walk(e, func(name string, ref engine.Ref) {
		if ref.Branch != "main" {
			for _, b := range must(e.Branches(ctx, admin, ref.Session, everything))(w).Data {
				end.Merged[ref.Session+"/"+b.Name] = b.MergedInto
			}
		}
		for _, turn := range must(e.Turns(ctx, admin, ref, everything))(w).Data {
			if !turn.Ended() {
				w.Errorf("turn %s of %s is still %s, on %v", turn.ID, name, turn.Status, turn.WaitingOn)
			}
			outcome := turn.Output
			if turn.Error != nil {
				outcome = turn.Error.Code
			}
			end.Turns[name] = append(end.Turns[name], fmt.Sprintf("%s %s: %s", turn.ID, turn.Status, outcome))
		}
	})

	// The queues are read before their messages expire.
	if again := w.drain(w.queues.ApprovalsDead); len(again) != 1 {
		w.Errorf("%d decisions are dead, want the one that is neither yes nor no", len(again))
	}
	end.Notified = w.notified()

	w.sweepAfter(31 * 24 * time.Hour) // past retention
	w.sweepAfter(time.Hour)           // and the purges that follow
	if timers := must(w.store.Due(ctx, time.Now().AddDate(10, 0, 0), 100))(w); len(timers) > 0 {
		w.Errorf("timers are left: %v", timers)
	}
	for _, s := range must(e.Sessions(ctx, admin, everything))(w).Data {
		end.Sessions = append(end.Sessions, s.ID)
	}

	end.Notified = append(end.Notified, w.notified()...)
	end.Paid, end.Charged = slices.Sorted(slices.Values(w.Paid)), w.Charged
	// Delivery is at least once, and in no order.
	end.Posted = slices.Compact(slices.Sorted(slices.Values(w.Posted)))
	end.Notified = slices.Compact(slices.Sorted(slices.Values(end.Notified)))
	return end
}

// notified reads every queue, of which only that of notifications may hold anything.
func (w *world) notified() (gists []string) {
	for name, q := range named(w.queues) {
		for _, d := range w.drain(q) {
			if name != "notifications" {
				w.Errorf("%s still holds %s", name, d.Body)
				continue
			}
			gists = append(gists, gist(w, []byte(d.Body)))
		}
	}
	return gists
}

func (w *world) sweepAfter(d time.Duration) {
	time.Sleep(d)
	ok(w, w.engine.Sweep(w.Context()))
	w.serve(w.Context())
}

// answerAll gives every turn that waits for a person or a tool its answer.
func (w *world) answerAll() {
	ctx, e := w.Context(), w.reader()
	for _, a := range must(e.Approvals(ctx, admin, engine.ApprovalFilter{Status: "pending"}, everything))(w).Data {
		must(w.engine.Decide(ctx, admin, a.ID, engine.Decision{Decision: "approve"}))(w)
	}
	for _, root := range must(e.Sessions(ctx, admin, everything))(w).Data {
		turn := must(e.Session(ctx, admin, engine.Ref{Session: root.ID}))(w).Turn
		if turn == nil {
			continue
		}
		for _, wait := range turn.WaitingOn {
			switch wait.Kind {
			case "input", "tool_result":
				ok(w, w.engine.Supply(ctx, admin, root.ID, engine.ToolResult{CallID: wait.ID, Content: []byte(`"supplied"`)}))
			case "callback":
				w.callBack(wait.SessionID)
			}
		}
	}
	w.serve(ctx)
}

func (w *world) callBack(session string) {
	ok(w, w.engine.Callback(w.Context(), path.Base(w.Callbacks[session]), engine.ToolResult{Content: []byte(`"called back"`)}))
}

func (w *world) drain(q queue.Queue) (all []queue.Delivery) {
	for {
		batch := must(q.Receive(w.Context(), queue.MaxBatch, time.Hour, 0))(w)
		if len(batch) == 0 {
			return all
		}
		all = append(all, batch...)
	}
}

// purged fails the test if a deleted session's journal is still there.
func (w *world) purged(journal string) {
	if commits := must(w.store.Read(w.Context(), journal, 0, 1))(w); len(commits) > 0 {
		w.Errorf("the journal %s was not purged", journal)
	}
	if rows := must(w.store.List(w.Context(), store.Range{Space: journal, Limit: 1}))(w); len(rows) > 0 {
		w.Errorf("the record %v was not purged", rows[0].Key)
	}
}
