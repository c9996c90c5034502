package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/model"
)

const (
	messagePrompt  = "\n> "
	approvalPrompt = "Approve? "
)

// puppet is a model that takes each of its moves from the test.
type puppet chan any

// newPuppet pushes an agent of that name. A string is streamed, and a model.Call,
// an error or nil ends the reply.
func (u *user) newPuppet() puppet {
	moves := make(puppet)
	u.writeAgent("puppet", `{model: {provider: puppet}, tools: [{name: pay, client: true}]}`)
	u.options = append(u.options, engine.WithProvider("puppet", model.ProviderFunc(moves.complete)))
	return moves
}

func (p puppet) complete(ctx context.Context, req model.Request) (model.Reply, error) {
	reply, text := model.Reply{Stop: model.Finished, Message: model.Message{Role: model.Assistant}}, ""
	for {
		select {
		case <-ctx.Done():
			return reply, ctx.Err()
		case move := <-p:
			switch move := move.(type) {
			case error:
				return reply, move
			case model.Call:
				reply.Message.Calls = []model.Call{move}
			case string:
				if text += move; req.Stream != nil {
					req.Stream(model.Part{Type: model.Text, Text: move})
				}
				continue
			}
			if text != "" {
				reply.Message.Parts = model.TextParts(text)
			}
			return reply, nil
		}
	}
}

func TestChatAsksForApprovalsInPlace(t *testing.T) {
	u := newUser(t)
	u.dev()
	chat := u.start("chat s --agent support")
	chat.answer(messagePrompt, "Refund order 17")
	chat.await(`support > billing asks to run refund {"order":"17","amount":120}`)
	chat.answer(approvalPrompt, "yes, but only half")
	chat.await("is not a decision")
	chat.answer(approvalPrompt, `edit {"order": "17", "amount": "half"}`)
	chat.await("amount")
	chat.answer(approvalPrompt, `edit {"order": "17", "amount": 60}`)
	chat.await("refunded $60")

	chat.answer(messagePrompt, "Refund order 17")
	chat.answer(approvalPrompt, "No, it is paid")
	chat.await("Their reason: it is paid")

	chat.answer(messagePrompt, "Refund order 17")
	chat.await(approvalPrompt)
	u.run("deny "+decode[[]engine.Approval](u, "approvals", 0)[0].ID, 0)
	chat.await("no longer waiting")
	chat.await(messagePrompt)
	chat.exits(0)
	if paid := u.shop.Refunds(); len(paid) != 1 {
		t.Errorf("refunds %v", paid)
	}
}

func TestChatStreamsAndDropsAFailedAttempt(t *testing.T) {
	u := newUser(t)
	moves := u.newPuppet()
	u.dev()
	chat := u.start("chat --agent puppet")
	chat.answer(messagePrompt, "Hello")
	moves <- "A false start"
	chat.await("A false start")
	moves <- errors.New("the stream broke")
	chat.await("was discarded")
	moves <- "Good \x1b"
	chat.await("Good ")
	moves <- "]52;c;eA==\a\rday"
	moves <- nil
	if got := chat.await(messagePrompt); got != "]52;c;eA==day\n" {
		t.Errorf("the reply ended with %q", got)
	}

	_, err := io.WriteString(chat.keyboard, "Go on\n")
	must(t, err)
	moves <- "And so"
	chat.await("And so")
	if !chat.app.interrupt() {
		t.Fatal("the chat did not catch Ctrl-C")
	}
	chat.await("was cancelled")
	chat.await(messagePrompt)
	chat.exits(0)
}

func TestAYesTypedBeforeAnApprovalDoesNotDecideIt(t *testing.T) {
	u := newUser(t)
	moves := u.newPuppet()
	u.dev()
	chat := u.start("chat s --agent puppet")
	chat.answer(messagePrompt, "Hello")
	moves <- "Shall I look?"
	chat.answer("Shall I look?", "yes")
	chat.await("will be sent when this turn has ended")
	moves <- model.Call{Name: "pay", Input: "{}"}
	chat.answer(approvalPrompt, "n")
	moves <- "Very well."
	moves <- nil
	chat.await("> yes")
	moves <- "Looking."
	moves <- nil
	chat.await("Looking.")
	chat.exits(0)
	u.run("approvals --status all", 0, "is denied")
}

func TestAPipedChatLeavesAnApprovalOpenAndComesBackToIt(t *testing.T) {
	u := newUser(t)
	u.dev()
	u.run("chat", exitUsage, "needs --agent, with one of: billing, support")
	u.run("chat --agent suport", exitFailed, "the server has: billing, support")

	u.stdin = "\ufeff\r\nRefund order 17\r\n"
	u.run("chat s --agent support", 0, "is pending", "tarry chat s")
	u.stdin = "Thank you\ny\n"
	u.run("chat s", exitFailed, `"Thank you" is not a decision`)
	u.stdin = " Y \r\rHello"
	if out := u.run("chat s", 0); strings.Count(out, "refunded $120") != 1 || !strings.Contains(out, "I can refund an order") {
		t.Errorf("the agent said %q", out)
	}

	u.stdin = strings.Repeat("x", maxInput+1)
	u.run("chat s", exitFailed, "limit of 4 MiB")
	u.run("send s -", exitFailed, "limit of 4 MiB")

	u.stdin = "Hello\n"
	events := decodeLines[engine.Event](t, u.run("chat s --json", 0))
	if last := events[len(events)-1]; events[0].Type != "turn.queued" || last.Type != "turn.completed" {
		t.Errorf("the events were %+v", events)
	}
}

func TestChatAnswersQuestions(t *testing.T) {
	u := newUser(t)
	u.writeAgent("clerk", clerk)
	u.dev()
	u.stdin = "Hi\n2\nIn the attic\n"
	if out := u.run("chat --agent clerk", 0, "clerk asks: Which lamp?", "2. Brass", `locate {"lamp":"Brass"}`); out != "In the attic\n" {
		t.Errorf("the agent said %q", out)
	}
}

func TestLinesThatArePastedOrContinuedAreOneMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stdin, keyboard := io.Pipe()
		go func() {
			for _, keys := range []string{"Dear shop,\r\n\r\nit broke\r\n", "one\\\n", "two\n", "last"} {
				time.Sleep(time.Second)
				_, _ = io.WriteString(keyboard, keys)
			}
			_ = keyboard.Close()
		}()
		var got []string
		lines := joinTyped(t.Context(), readLines(t.Context(), stdin))
		for l := <-lines; l.err == nil; l = <-lines {
			got = append(got, l.text)
		}
		if want := []string{"Dear shop,\n\nit broke", "one\ntwo", "last"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
