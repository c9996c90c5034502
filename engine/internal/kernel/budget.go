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

// budgetLeft returns the budget less what is spent or reserved for children.
func (k *kernel) budgetLeft() journal.Budget {
	left := k.budget()
	left.Tokens -= k.Turn.Usage.Tokens()
	left.CostUSD -= k.Turn.Usage.CostUSD
	for _, a := range k.Turn.Assignments {
		if a.Ending == nil {
			left.Tokens -= a.Share.Tokens
			left.CostUSD -= a.Share.CostUSD
		}
	}
	return left
}

// affords reports whether part, a part of the turn's budget, has anything to spend.
func (k *kernel) affords(part journal.Budget) bool {
	return part.Tokens > 0 && (k.budget().CostUSD == 0 || part.CostUSD > 0)
}

// outOfBudget fails a turn that has nothing left for another request, or has it wait
// if a child may yet return some of its share.
func (k *kernel) outOfBudget() {
	b, t, whose := k.budget(), k.Turn, "the turn has used up"
	if t.Mandate != nil {
		whose = "the sub-agent has used up its share of"
	}
	switch {
	case t.Usage.Tokens() >= b.Tokens:
		k.fail("token_limit", "%s limits.tokens (%d)", whose, b.Tokens)
	case b.CostUSD > 0 && t.Usage.CostUSD >= b.CostUSD:
		k.fail("cost_limit", "%s limits.cost_usd (%.4g)", whose, b.CostUSD)
	case !t.AwaitsBudget:
		k.Emit(&journal.BudgetAwaited{})
	}
}

// backgroundShares is how many children that work in the background can have a
// full share. Any that follow get a part of what is left.
const backgroundShares = 16

// childShare returns one child's share of what is left. The step's children share
// alike with their parent.
func (k *kernel) childShare(how assignMode) journal.Budget {
	parts := 1
	for _, c := range openCalls(k.Turn) {
		if c.Attempts == 0 && (c.Requested.Name == builtin.SpawnAgent || c.Requested.Name == builtin.MessageAgent) {
			parts++
		}
	}
	whole, left := k.budget(), k.budgetLeft()
	if how == background {
		left.Tokens = min(left.Tokens, whole.Tokens/backgroundShares*parts)
		left.CostUSD = min(left.CostUSD, whole.CostUSD/backgroundShares*float64(parts))
	}
	share := journal.Budget{Tokens: left.Tokens / parts}
	if whole.CostUSD != 0 {
		share.CostUSD = left.CostUSD / float64(parts)
	}
	return share
}
