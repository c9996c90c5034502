package model_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine/model"
)

var reuseTurns = flag.Int("turns", 3, "the turns in each session of the test of the prompt cache")

// The grammar fixes the answer, so that both sessions hold the same conversation.
const shopkeeper = `
instructions: %q
model:
  provider: openai-compatible
  name: smollm2
  base_url: %q
  max_output_tokens: 50
  options: {temperature: 0, grammar: 'root ::= "Done."'}
`

const manners = "You work in a tea shop. Be polite and brief, and never promise a date of delivery."

// shop plays one session, in which tell gives the agent each turn's cart and
// sends the message. It returns the server's counts for each turn.
func shop(t *testing.T, name string, tell func(d deployment, cart, message string) model.Usage) (turns []model.Usage) {
	t.Helper()
	var sum model.Usage
	d := deploy(t)
	for i := 1; i <= *reuseTurns; i++ {
		cart := fmt.Sprintf("The cart holds %d tins of tea, and comes to %d euros.", i, 7*i)
		message := fmt.Sprintf("Please add tin number %d. ", i) + strings.Repeat("It is a present for a friend who likes smoky tea. ", 2)
		used := tell(d, cart, message)
		turns, sum = append(turns, used), sum.Add(used)
	}
	last := turns[len(turns)-1]
	t.Logf("%s: %d prompt tokens, %d reused (%.1f%%), %d evaluated; the last turn evaluated %d of %d",
		name, prompt(sum), sum.CacheReadTokens, 100*float64(sum.CacheReadTokens)/float64(prompt(sum)), sum.InputTokens,
		last.InputTokens, prompt(last))
	return turns
}

func TestChangingContextKeepsThePromptCache(t *testing.T) {
	url := modelURL(t)
	if *reuseTurns < 2 {
		t.Fatal("-turns must be at least 2")
	}
	ledger := shop(t, "ledger", func(d deployment, cart, message string) model.Usage {
		d.push(fmt.Sprintf(shopkeeper, manners, url))
		return d.say(message, fmt.Appendf(nil, `[{"type":"cart","content":%q}]`, cart)).Usage
	})
	system := shop(t, "system prompt", func(d deployment, cart, message string) model.Usage {
		d.push(fmt.Sprintf(shopkeeper, manners+"\n"+cart, url))
		return d.say(message, nil).Usage
	})
	for i := 1; i < len(ledger); i++ {
		if reused, before := ledger[i].CacheReadTokens, prompt(ledger[i-1]); reused < before {
			t.Errorf("with the ledger, turn %d reused %d tokens of the %d before it", i+1, reused, before)
		}
		if reused, before := system[i].CacheReadTokens, prompt(system[i-1]); reused >= before {
			t.Errorf("turn %d reused all %d tokens, though its system prompt should have changed", i+1, before)
		}
	}
}

func prompt(u model.Usage) int { return u.InputTokens + u.CacheReadTokens }
