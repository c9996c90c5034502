package ledger_test

import (
	"fmt"
	"strings"

	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
)

// The cart changes between two requests, and the second still extends the first.
func Example() {
	var state ledger.State
	var transcript []ledger.Item
	for i, cart := range []string{"1 teapot", "1 teapot, 2 cups"} {
		question := model.Message{Role: model.User, Parts: model.TextParts("What is in my cart?")}
		transcript = append(transcript, ledger.NewItem(fmt.Sprint("m", i), question))

		change, err := state.Reconcile(ledger.Input{
			Session: "order-17", Transcript: transcript,
			Blocks: []ledger.Block{{Type: "cart", Title: "Cart", Content: cart}},
		})
		if err != nil {
			panic(err)
		}
		if state, err = state.Apply(change); err != nil {
			panic(err)
		}

		fmt.Printf("epoch %d, revision %d:\n", state.PrefixEpoch, state.StateRevision)
		for _, m := range state.Project(transcript) {
			lines := strings.Split(m.Text(), "\n")
			fmt.Println(" ", lines[max(0, len(lines)-2)])
		}
	}
	// Output:
	// epoch 0, revision 1:
	//   1 teapot
	//   What is in my cart?
	// epoch 0, revision 2:
	//   1 teapot
	//   What is in my cart?
	//   What is in my cart?
	//   1 teapot, 2 cups
}
