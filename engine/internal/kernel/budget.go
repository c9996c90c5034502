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

// overspent reports whether the turn has nothing left for another request. It
// then fails, unless a child may yet return some of its share.
func (k *kernel) overspent() bool {
	b, t, whose := k.budget(), k.Turn, "the turn has used up"
	if t.Mandate != nil {
		whose = "the sub-agent has used up its share of"
	}
	switch tokens, cost := k.left(); {
	case t.Usage.Tokens() >= b.Tokens:
		k.fail("token_limit", "%s limits.tokens (%d)", whose, b.Tokens)
	case b.CostUSD > 0 && t.Usage.CostUSD >= b.CostUSD:
		k.fail("cost_limit", "%s limits.cost_usd (%.4g)", whose, b.CostUSD)
	case tokens > 0 && (b.CostUSD == 0 || cost > 0):
		return false
	case !t.Starved:
		k.Emit(&journal.Starved{})
	}
	return true
}

// backgroundShares is how many children that work in the background can have a
// full share. Any that follow get a part of what is left.
const backgroundShares = 16

// reserve returns one child's share of what is left. The step's children share
// alike with their parent.
func (k *kernel) reserve(wait bool) (share journal.Budget, ok bool) {
	parts := 1
	for _, c := range k.Turn.Calls {
		if name := c.Asked.Name; c.Attempts == 0 && c.Result == nil && (name == builtin.SpawnAgent || name == builtin.MessageAgent) {
			parts++
		}
	}
	tokens, cost := k.left()
	if b := k.budget(); !wait {
		tokens, cost = min(tokens, b.Tokens/backgroundShares*parts), min(cost, b.CostUSD/backgroundShares*float64(parts))
	}
	share.Tokens = tokens / parts
	if k.budget().CostUSD == 0 {
		return share, share.Tokens > 0
	}
	share.CostUSD = cost / float64(parts)
	return share, share.Tokens > 0 && share.CostUSD > 0
}
