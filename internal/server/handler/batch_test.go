package handler_test

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/tarry-run/tarry/internal/queue"
)

var errDown = errors.New("the queue is down")

// firstSend returns a hook that calls fault on the first send only.
func firstSend(fault func() error) func(queue.Message) error {
	sends := 0
	return func(queue.Message) error {
		if sends++; sends == 1 {
			return fault()
		}
		return nil
	}
}

func TestAFailureHoldsBackItsGroupAndNoOther(t *testing.T) {
	for name, fault := range map[string]func() error{
		"error": func() error { return errDown },
		"panic": func() error { panic("a bug") },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				var log strings.Builder
				r.Logger = slog.New(slog.NewTextHandler(&log, nil))
				r.send(r.turns, "a", message("a", "1"))
				r.send(r.turns, "b", message("b", "1"))
				r.send(r.turns, "a", message("a", "2"))
				r.send(r.turns, "b", message("b", "2"))
				var broken string // the branch that is woken first
				r.runs.onSend = func(wake queue.Message) error {
					if broken = cmp.Or(broken, wake.Group); wake.Group == broken {
						return fault()
					}
					return nil
				}

				same(r, "failed messages", r.invoke(r.turns, r.Turn), []int{0, 2})
				same(r, "turns of a", r.turnIDs("a"), []string{"1"}) // appended, but not woken
				same(r, "turns of b", r.turnIDs("b"), []string{"1", "2"})
				same(r, "the alarm goes off", strings.Contains(log.String(), "level=ERROR"), name == "panic")

				r.runs.onSend = nil
				time.Sleep(time.Second) // and not the queue's visibility timeout
				r.succeed(r.turns, r.Turn)
				same(r, "turns of a", r.turnIDs("a"), []string{"1", "2"})
				same(r, "dead letters", r.turnsDead.Messages(), nil)
			})
		})
	}
}

func TestAFailureOnAStandardQueueHoldsNobodyBack(t *testing.T) {
	withRig(t, func(r *rig) {
		r.send(r.approvals, "", "first", "second")
		r.approvalsDead.onSend = firstSend(func() error { return errDown })
		same(r, "failed messages", r.invoke(r.approvals, r.Approval), []int{0})
		same(r, "dead letters", len(r.approvalsDead.Messages()), 1)
	})
}

func TestNoMessageStartsNearTheDeadline(t *testing.T) {
	withRig(t, func(r *rig) {
		r.send(r.turns, "a", message("a", "1"))
		r.send(r.turns, "b", message("b", "1"))
		r.runs.onSend = firstSend(func() error { time.Sleep(26 * time.Second); return nil })
		failed := r.invoke(r.turns, func(ctx context.Context, e events.SQSEvent) (events.SQSEventResponse, error) {
			ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
			defer cancel()
			return r.Turn(ctx, e)
		})
		same(r, "failed messages", failed, []int{1})
		same(r, "turns of b", r.turnIDs("b"), nil)
	})
}

func TestAnotherKindOfEventIsRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, event := range []string{`{}`, `{"Records": [{"Sns": {}}]}`} {
			_, err := r.Turn(r.Context(), parse[events.SQSEvent](r, []byte(event)))
			if err == nil || !strings.Contains(err.Error(), "not an SQS event") {
				r.Errorf("%s gave %v", event, err)
			}
		}
	})
}
