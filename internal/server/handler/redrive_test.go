package handler_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/server/handler"
)

// early dead-letters turns of session s, for an agent that has not been pushed.
func (r *rig) early(count int) {
	for i := range count {
		r.send(r.turns, "s", fmt.Sprintf(`{"session_id": "s", "agent": "late", "input": "pay %d"}`, i))
		r.succeed(r.turns, r.Turn)
	}
}

func (r *rig) pushLate() {
	_, err := r.Engine.Push(r.Context(), "late", agent.Files{"agent.yaml": []byte(definition)})
	check(r, err)
}

// redrive returns the ids of the letters, which must all have met the action.
func (r *rig) redrive(action handler.Action, ids ...string) (done []string) {
	r.Helper()
	letters, err := handler.Redrive{Action: action, IDs: ids}.Run(r.Context(), r.Queues)
	check(r, err)
	for _, l := range letters {
		same(r, "outcome", l.Outcome, action)
		done = append(done, l.ID)
	}
	return done
}

func TestRedriveKeepsOrderAndIDsPastOneBatch(t *testing.T) {
	withRig(t, func(r *rig) {
		r.early(queue.MaxBatch + 2)
		r.pushLate()
		listed := r.redrive(handler.Keep)
		sent := r.redrive(handler.SendBack)
		same(r, "letters sent", len(sent), queue.MaxBatch+2)
		same(r, "letters listed", listed, sent[:queue.MaxBatch])
		r.succeed(r.turns, r.Turn)
		r.succeed(r.turns, r.Turn)
		same(r, "turns", r.turnIDs("s"), sent)
		same(r, "letters left", r.redrive(handler.Keep), nil)
	})
}

func TestRedriveSendsALetterThatDiesAgainOnlyOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.early(1)
		queues := r.Queues
		queues.Turns = afterSend{r.turns, func() error {
			r.succeed(r.turns, r.Turn)
			return nil
		}}
		letters, err := handler.Redrive{Action: handler.SendBack}.Run(r.Context(), queues)
		check(r, err)
		same(r, "letters sent", len(letters), 1)
		same(r, "letters left", r.redrive(handler.Keep), []string{letters[0].ID})
	})
}

func TestARedriveThatLosesAReplyMakesOneTurnOfEachLetter(t *testing.T) {
	withRig(t, func(r *rig) {
		r.early(2)
		r.pushLate()
		lost := errors.New("the reply was lost")
		queues := r.Queues
		queues.Turns = afterSend{r.turns, func() error { return lost }}
		if _, err := (handler.Redrive{Action: handler.SendBack}).Run(r.Context(), queues); !errors.Is(err, lost) {
			r.Fatalf("got %v", err)
		}
		sent := r.redrive(handler.SendBack)
		same(r, "letters sent", len(sent), 2)
		r.succeed(r.turns, r.Turn)
		same(r, "turns", r.turnIDs("s"), sent)
	})
}

func TestRedriveTakesOnlyTheNamedLetters(t *testing.T) {
	withRig(t, func(r *rig) {
		r.early(2)
		r.send(r.approvals, "", `{"approval_id": "apr_0", "decision": "approve"}`)
		r.succeed(r.approvals, r.Approval)
		all := r.redrive(handler.Keep)
		same(r, "letters", len(all), 3)
		same(r, "discarded", r.redrive(handler.Discard, all[1]), all[1:2])
		same(r, "sent", r.redrive(handler.SendBack, all[2]), all[2:])
		same(r, "left", r.redrive(handler.Keep), all[:1])
	})
}

func TestALetterWithNoRoomForItsIDStaysAndHoldsItsGroup(t *testing.T) {
	withRig(t, func(r *rig) {
		r.send(r.turnsDead, "s", strings.Repeat("x", queue.MaxBody), message("s", "next"))
		r.send(r.turnsDead, "other", message("other", "t"))
		letters, err := handler.Redrive{Action: handler.SendBack}.Run(r.Context(), r.Queues)
		check(r, err)
		for _, l := range letters {
			same(r, "a problem in group "+l.Group, l.Problem != "", l.Group == "s")
		}
		r.succeed(r.turns, r.Turn)
		same(r, "turns", append(r.turnIDs("s"), r.turnIDs("other")...), []string{"t"})
		same(r, "letters left", len(r.redrive(handler.Keep)), 2)
	})
}

// afterSend is a queue that calls then once a message has landed.
type afterSend struct {
	queue.Queue
	then func() error
}

func (q afterSend) Send(ctx context.Context, m queue.Message) error {
	return errors.Join(q.Queue.Send(ctx, m), q.then())
}
