package kernel

import (
	"fmt"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/tool"
)

// pose opens a question about a call. A child's travels to its root.
func (k *kernel) pose(c journal.Call, q journal.Question, timeout time.Duration) {
	q.Journal, q.Seq, q.Session, q.Path = k.Name, k.Seq+1, k.Session.ID, k.Session.Path()
	q.Turn, q.Step, q.Call, q.Tool, q.Input = k.Turn.ID, k.Turn.Steps, c.ID, c.Asked.Name, c.Input()
	q.CreatedAt, q.ExpiresAt = k.Time, k.Time.Add(timeout).Truncate(time.Millisecond)
	k.Emit(&journal.Asked{Question: &q})
}

// full answers c if the root has as many questions open as it may.
func (k *kernel) full(c journal.Call) bool {
	limit := k.Agent.Limits.PendingApprovals
	if !k.Session.IsRoot() || forPeople(k.State) < limit {
		return false
	}
	k.decline(c, "Not run: "+atCap(limit))
	return true
}

// forPeople counts the open questions that the cap is for. A call that awaits
// its callback has already run, and cannot be refused.
func forPeople(s *journal.State) (n int) {
	for _, l := range s.Questions {
		if l.Kind != journal.Callback {
			n++
		}
	}
	return n
}

func atCap(limit int) string {
	return fmt.Sprintf("%d requests are already waiting for a person, which is limits.pending_approvals. Ask again when they are answered.", limit)
}

// await starts a call whose result someone outside supplies.
func (k *kernel) await(c journal.Call, kind journal.Kind, timeout time.Duration) {
	if !k.full(c) {
		k.begin(&c)
		k.pose(c, journal.Question{ID: c.ID, Kind: kind}, timeout)
	}
}

// unanswered closes a call whose result never came.
func (k *kernel) unanswered(c journal.Call) {
	switch q := c.Awaits; {
	case q.Status() == journal.Refused:
		k.decline(c, "Not run: "+q.Answer.Reason)
	case q.Kind == journal.Input:
		k.decline(c, "The user did not answer.")
	default:
		k.lose(c, "no result came")
	}
}

// Supply gives a started call its result.
func Supply(d *journal.Draft, r Rules, call string, result tool.Result, key string) {
	if q := d.Call(call).Open(); q != nil {
		Answer(d, q, journal.Answer{Verdict: journal.Supplied, Digest: ResultDigest(result), Key: key})
	}
	k := &kernel{Draft: d, Situation: Situation{Rules: r}}
	k.supply(*d.Call(call), result)
}

// ResultDigest tells a repeat of a result from another.
func ResultDigest(r tool.Result) string { return ident.Derive(r.Content, fmt.Sprint(r.IsError)) }

// Own returns the open questions that the branch asked, and so may close.
func Own(s *journal.State) (own []*journal.Question) {
	for _, l := range s.Questions {
		if l.Journal == s.Name {
			own = append(own, l.Question)
		}
	}
	return own
}

// Answer closes one of the branch's own open questions.
func Answer(d *journal.Draft, q *journal.Question, a journal.Answer) {
	a.Time = d.Time
	d.Emit(&journal.Answered{ID: q.ID, Asked: q.Seq, Answer: a})
}

// Expire closes the questions whose time has run out.
func Expire(d *journal.Draft) {
	for _, q := range Own(d.State) {
		if !d.Time.Before(q.ExpiresAt) {
			Answer(d, q, journal.Answer{Verdict: journal.Expired})
		}
	}
}

// Register takes a descendant's question at the root, which holds the cap and
// the remembered approvals. Call it once for a question.
func Register(d *journal.Draft, q *journal.Question, limit int) {
	intercept := func(a journal.Answer) { d.Emit(&journal.Intercepted{ID: q.ID, Journal: q.Journal, Answer: a}) }
	approval, granted := d.Granted(q.Type, q.Resource)
	switch {
	case d.Turn == nil || d.Turn.Stopping != nil:
		intercept(journal.Answer{Verdict: journal.Withdrawn})
	case granted && q.Rememberable:
		intercept(journal.Answer{Verdict: journal.Approved, By: "remembered from " + approval})
	case q.Kind != journal.Callback && forPeople(d.State) >= limit:
		intercept(journal.Answer{Verdict: journal.Refused, Reason: atCap(limit)})
	default:
		d.Emit(&journal.Registered{Question: q})
	}
}

// Settle takes a descendant's closed question off the root's list, if it is there.
func Settle(d *journal.Draft, q *journal.Question) {
	if i := slices.IndexFunc(d.Questions, func(l journal.Listed) bool { return l.ID == q.ID }); i >= 0 {
		d.Emit(&journal.Settled{ID: q.ID, Registered: d.Questions[i].At, Answer: *q.Answer})
	}
}
