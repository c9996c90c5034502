package kernel

import (
	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/journal"
)

// budget returns what the turn may spend, its descendants included.
func (k *kernel) budget() journal.Budget {
	b := journal.Budget{Tokens: k.Agent.Limits.Tokens, CostUSD: k.Agent.Limits.CostUSD}
	if m := k.Turn.Mandate; m != nil {
		b.Tokens = min(b.Tokens, m.Budget.Tokens)
		if cost := m.Budget.CostUSD; cost > 0 && (b.CostUSD == 0 || cost < b.CostUSD) {
			b.CostUSD = cost
		}
	}
	return b
}

// left returns the budget less what is spent or reserved for children.
func (k *kernel) left() (tokens int, cost float64) {
	b, t := k.budget(), k.Turn
	tokens, cost = b.Tokens-t.Usage.Tokens(), b.CostUSD-t.Usage.CostUSD
	for _, a := range t.Assignments {
		if a.Ending == nil {
			tokens, cost = tokens-a.Share.Tokens, cost-a.Share.CostUSD
		}
	}
	return tokens, cost
}

// overspent fails the turn if it has nothing left for another request.
func (k *kernel) overspent() bool {
	b, whose := k.budget(), "the turn has used up"
	if k.Turn.Mandate != nil {
		whose = "the sub-agent has used up its share of"
	}
	switch tokens, cost := k.left(); {
	case tokens <= 0:
		k.fail("token_limit", "%s limits.tokens (%d)", whose, b.Tokens)
	case b.CostUSD > 0 && cost <= 0:
		k.fail("cost_limit", "%s limits.cost_usd (%.4g)", whose, b.CostUSD)
	}
	return k.Turn.Stopping != nil
}

// reserve returns one child's share of what is left. The step's children share
// alike with their parent, which keeps more if it goes on while they work.
func (k *kernel) reserve(wait bool) (share journal.Budget, ok bool) {
	parts := 1
	if !wait {
		parts = 3
	}
	for _, c := range k.Turn.Calls {
		if name := c.Asked.Name; c.Attempts == 0 && c.Result == nil && (name == builtin.SpawnAgent || name == builtin.MessageAgent) {
			parts++
		}
	}
	tokens, cost := k.left()
	share.Tokens = tokens / parts
	if k.budget().CostUSD == 0 {
		return share, share.Tokens > 0
	}
	share.CostUSD = cost / float64(parts)
	return share, share.Tokens > 0 && share.CostUSD > 0
}
