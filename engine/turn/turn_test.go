package turn_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/turn"
)

func TestStateAndModeFollowTheCalls(t *testing.T) {
	s := turn.NewState()
	for i, step := range []struct{ call, want string }{
		{"read", "{0.12 0.595 0 0 0} execute"},
		{"write", "{0.24 0.50575 0 0.2 0} execute"},
		{"write", "{0.36 0.429888 0 0.4 0} execute"},
		{"write", "{0.48 0.365405 0 0.6 0} execute"},
		{"write", "{0.6 0.310594 0 0.8 0} verify"},
		{"fail", "{0.6 0.490594 1 0.4 0} execute"},
		{"fail", "{0.6 0.670594 2 0.2 0} explore"},
		{"fail", "{0.6 0.850594 3 0.1 0} recover"},
		{"fail", "{0.6 1 4 0.05 0} recover"},
	} {
		if step.call == "fail" {
			s = s.Failed()
		} else {
			s = s.Succeeded(step.call == "read")
		}
		if got := fmt.Sprint(s, " ", s.Mode(true, false)); got != step.want {
			t.Fatalf("after call %d: got %s, want %s", i, got, step.want)
		}
	}
	if s.Mode(true, true) != turn.AskHuman || turn.NewState().Mode(false, false) != turn.Sleep {
		t.Error("an approval, or having no turn, must decide the mode")
	}
}

func ExampleMiddleware() {
	signed := turn.Middleware{Name: "signed", Before: func(_ context.Context, t *turn.Context) error {
		t.Input = append(t.Input, model.TextParts("Sent by "+t.Manifest().User)...)
		return nil
	}}
	// Register it with engine.WithMiddleware(signed). To test it:
	t := turn.NewContext(turn.Identity{Manifest: turn.Manifest{User: "user-7"}})
	fmt.Println(signed.Before(context.Background(), t), t.Input[0].Text)
	// Output: <nil> Sent by user-7
}

func ExampleGuard() {
	var signedIn turn.Guard = func(_ context.Context, t turn.Context, call turn.Call) turn.Verdict {
		if call.Name == "refund" && t.Manifest().User == "" {
			return turn.Verdict{Block: true, Message: "Ask the customer to sign in first."}
		}
		return turn.Verdict{}
	}
	// Register it with engine.WithGuard(signedIn).
	fmt.Println(signedIn(context.Background(), *turn.NewContext(turn.Identity{}), turn.Call{Name: "refund"}))
	// Output: {true Ask the customer to sign in first.}
}
