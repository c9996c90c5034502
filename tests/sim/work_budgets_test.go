package sim

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tarry-run/tarry/engine"
)

// ampleTokens is a budget that no share of a tree can use up.
const ampleTokens = 1 << 39

// budget is the root's limits. No dollars means no limit on them.
type budget struct {
	tokens  int
	dollars float64
}

// ceiling is the lower of the two limits, in tokens.
func (b budget) ceiling() int {
	return min(b.tokens, cmp.Or(int(math.Ceil(b.dollars*1e6/price)), ampleTokens))
}

// limitSpending gives half the trees, and a few lone agents, a budget that a turn can use up.
func limitSpending(w *world) {
	a := &w.agent
	a.budget.tokens = ampleTokens
	if tokens := pick(w, 2500, 12000); a.forest.grows() && w.chance(0.5) || w.chance(0.05) {
		// The half token keeps a sum of floats off the limit itself.
		a.budget = pick(w, budget{tokens: tokens}, budget{ampleTokens, (float64(tokens) - 0.5) * price / 1e6})
	}
	a.own += fmt.Sprintf("\nlimits: {pending_approvals: %d, depth: %d, tokens: %d", cmp.Or(a.forest.pending, 64), maxDepth, a.budget.tokens)
	if a.budget.dollars > 0 {
		a.own += fmt.Sprintf(", cost_usd: %f", a.budget.dollars)
	}
	a.own += "}"
	w.finally(func(h *history) { checkUsage(w, h) })
}

// checkUsage requires a turn's usage to be its own steps' and its children's, so
// that a root's is its tree's, and no step to start once the budget is spent.
func checkUsage(w *world, h *history) {
	limit := w.agent.budget.ceiling()
	for _, l := range h.lives {
		events, spent := slices.Concat(l.events, l.delegated), map[string]int{}
		heard := map[string]bool{}
		slices.SortFunc(events, func(a, b engine.Event) int { return int(a.Seq) - int(b.Seq) })
		for _, e := range events {
			switch {
			case e.Usage != nil:
				spent[e.TurnID] += e.Usage.Tokens()
			case e.Type == "child.completed":
				spent[e.TurnID] += h.spentBy(e)
				heard[e.Turn.ID] = true
				w.reached["usage summed"]++
			case asksModel(e) && spent[e.TurnID] >= limit:
				w.failf("the budget", "%s started a step at #%d with %d of %d tokens spent", l.name, e.Seq, spent[e.TurnID], limit)
			case e.Turn != nil && e.Type != "child.started":
				for _, c := range l.delegated {
					if c.TurnID == e.TurnID && !heard[c.Turn.ID] {
						spent[e.TurnID] += h.spentBy(c)
						w.reached["usage unreported"]++
					}
				}
				if u := e.Turn.Usage; u.Tokens() != spent[e.TurnID] || math.Abs(u.CostUSD*1e6/price-float64(u.Tokens())) > 0.01 {
					w.failf("the budget", "%s/%s shows %+v, and its tree spent %d tokens", l.name, e.TurnID, u, spent[e.TurnID])
				}
				if n := h.foreseen(l, e.TurnID); n > limit {
					w.failf("the budget", "the tree of %s/%s spent %d of %d tokens before its last requests", l.name, e.TurnID, n, limit)
				} else if n > limit/2 && len(l.delegated) > 0 {
					w.reached["budget shared"]++
				}
			}
		}
	}
}

// spentBy returns the tokens of the child's turn that an event is about.
func (h *history) spentBy(e engine.Event) int {
	if end := h.child(e.Turn.SessionID).ending(e.Turn.ID).Turn; end != nil {
		return end.Usage.Tokens()
	}
	return 0
}

// foreseen is what a turn's tree spent, less what each turn in it may overshoot by:
// its last request, and those of its packages, which may be side by side.
func (h *history) foreseen(l *life, turn string) (tokens int) {
	last := 0
	for _, e := range l.events {
		if e.TurnID == turn && e.Usage != nil && e.Usage.Tokens() > 0 && e.Package == "" {
			tokens, last = tokens+last, e.Usage.Tokens()
		}
	}
	for _, e := range l.delegated {
		if e.TurnID == turn && e.Type == "child.started" {
			tokens += h.foreseen(h.child(e.Turn.SessionID), e.Turn.ID)
		}
	}
	return tokens
}
