package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dlclark/regexp2/v2/syntax"
)

// The library parses a pattern, and this file walks its tree. The library's own
// matcher can be stopped only by a wall clock that a goroutine winds, so its verdict
// would depend on the machine's load. Here the bound is a count.

// What a match is charged, in ticks.
const (
	runeTicks = 32
	nodeTicks = 4 * runeTicks
)

// Limits on a pattern. Parsing takes time in the cube of how deep its groups nest.
const (
	maxECMAScript  = 16 << 10
	maxParentheses = 200
)

// maxChoices bounds the alternatives that a match keeps to go back to.
const maxChoices = 1 << 19

// parseECMAScript reads a pattern as JavaScript does with the u flag, or else without
// it, or else with the additions of Python and Rust, which pydantic passes on.
func parseECMAScript(text string) (root *syntax.RegexNode, err error) {
	if len(text) > maxECMAScript || strings.Count(text, "(") > maxParentheses {
		return nil, fmt.Errorf("a pattern that is not in Go's syntax is over the limit of %d KiB or %d opening parentheses", maxECMAScript>>10, maxParentheses)
	}
	dialects := []syntax.RegexOptions{syntax.ECMAScript | syntax.Unicode, syntax.ECMAScript, syntax.RE2}
	if slices.ContainsFunc([]string{`\p{`, `\P{`, `\x{`, `\u{`, `\A`, `\Z`, `\z`}, func(escape string) bool { return strings.Contains(text, escape) }) {
		dialects = slices.Delete(dialects, 1, 2) // it would take these for plain letters
	}
	for _, dialect := range dialects {
		var tree *syntax.RegexTree
		if tree, err = syntax.Parse(text, syntax.ParseOptions{RegexOptions: dialect}); err == nil {
			return tree.Root, checkNodes(tree.Root)
		}
	}
	return nil, err
}

func checkNodes(n *syntax.RegexNode) error {
	if n.T == syntax.NtBackRefCond || n.T == syntax.NtExprCond || n.T == syntax.NtGrapheme || n.T == syntax.NtCapture && n.N != -1 {
		return errors.New(`conditions, balancing groups and \X are not part of ECMAScript`)
	}
	for _, child := range n.Children {
		if err := checkNodes(child); err != nil {
			return err
		}
	}
	return nil
}

// task is what is left to match: a node, and then the tasks after it. Tasks are never
// changed, so threads share them.
type task struct {
	node *syntax.RegexNode
	// done counts the node's children, rounds or characters that have been tried, and
	// from is where the last of them began.
	done, from int
	next       *task
}

// capture is what a group matched, and then the captures before it.
type capture struct {
	group, from, to int
	earlier         *capture
}

// thread is one way in which a match may go on.
type thread struct {
	todo     *task
	at       int
	captures *capture
}

// backtracker matches one text.
type backtracker struct {
	text    []rune
	meter   *meter
	choices []thread
}

// search reports whether the pattern matches anywhere in the text.
func (b *backtracker) search(root *syntax.RegexNode) bool {
	first := root
	for first.T == syntax.NtCapture || first.T == syntax.NtConcatenate {
		first = first.Children[0]
	}
	for at := range len(b.text) + 1 {
		if _, ok := b.run(thread{todo: &task{node: root}, at: at}); ok || first.T == syntax.NtBeginning {
			return ok
		}
	}
	return false
}

// run returns the first way to finish t, and forgets the others.
func (b *backtracker) run(t thread) (thread, bool) {
	floor := len(b.choices)
	for t.todo != nil {
		b.meter.tick(nodeTicks)
		if b.step(&t) {
			continue
		}
		if len(b.choices) == floor {
			return t, false
		}
		t, b.choices = b.choices[len(b.choices)-1], b.choices[:len(b.choices)-1]
	}
	b.choices = b.choices[:floor]
	return t, true
}

// keep notes that t may go on with todo instead.
func (b *backtracker) keep(t *thread, todo *task) {
	if len(b.choices) == maxChoices {
		b.meter.charge(maxSteps + 1)
	}
	b.choices = append(b.choices, thread{todo, t.at, t.captures})
}

// step does t's first task, and reports whether t can go on.
func (b *backtracker) step(t *thread) bool {
	now, n := t.todo, t.todo.node
	t.todo = now.next
	again := func() *task { return &task{n, now.done + 1, t.at, now.next} }
	switch n.T {
	case syntax.NtOne, syntax.NtNotone, syntax.NtSet:
		return b.take(t, n)
	case syntax.NtMulti:
		return b.takeText(t, n, n.Str)
	case syntax.NtRef:
		return b.takeText(t, n, b.captured(t, n.M))
	case syntax.NtOneloop, syntax.NtNotoneloop, syntax.NtSetloop, syntax.NtOnelazy, syntax.NtNotonelazy, syntax.NtSetlazy,
		syntax.NtOneloopatomic, syntax.NtNotoneloopatomic, syntax.NtSetloopatomic:
		return b.takeRun(t, now)
	case syntax.NtConcatenate, syntax.NtGroup:
		if now.done+1 < len(n.Children) {
			t.todo = again()
		}
		t.todo = &task{node: n.Children[now.done], next: t.todo}
	case syntax.NtAlternate:
		if now.done+1 < len(n.Children) {
			b.keep(t, again())
		}
		t.todo = &task{node: n.Children[now.done], next: t.todo}
	case syntax.NtLoop, syntax.NtLazyloop:
		round := &task{node: n.Children[0], next: again()}
		switch {
		case now.done > n.M && now.from == t.at: // a round that is not needed must not be empty
			return false
		case now.done < n.M:
			t.todo = round
		case now.done == n.N:
		case n.T == syntax.NtLazyloop:
			b.keep(t, round)
		default:
			b.keep(t, now.next)
			t.todo = round
		}
	case syntax.NtCapture:
		if now.done == 0 {
			t.todo = &task{node: n.Children[0], next: again()}
		} else {
			t.captures = &capture{n.M, min(now.from, t.at), max(now.from, t.at), t.captures}
		}
	case syntax.NtResetCapture:
		t.captures = &capture{group: n.M, earlier: t.captures}
	case syntax.NtPosLook, syntax.NtNegLook, syntax.NtAtomic:
		end, ok := b.run(thread{&task{node: n.Children[0]}, t.at, t.captures})
		if n.T == syntax.NtNegLook {
			return !ok
		}
		if t.captures = end.captures; n.T == syntax.NtAtomic {
			t.at = end.at
		}
		return ok
	default:
		return b.holds(n, t.at)
	}
	return true
}

// holds checks a node that takes no text.
func (b *backtracker) holds(n *syntax.RegexNode, at int) bool {
	boundary := func(inWord func(rune) bool) bool {
		return (at > 0 && inWord(b.text[at-1])) != (at < len(b.text) && inWord(b.text[at]))
	}
	switch n.T {
	case syntax.NtEmpty, syntax.NtUpdateBumpalong:
		return true
	case syntax.NtNothing:
		return false
	case syntax.NtBeginning, syntax.NtStart:
		return at == 0
	case syntax.NtEnd, syntax.NtEndZ:
		return at == len(b.text)
	case syntax.NtBol:
		return at == 0 || b.text[at-1] == '\n'
	case syntax.NtEol:
		return at == len(b.text) || b.text[at] == '\n'
	case syntax.NtBoundary, syntax.NtNonboundary:
		return boundary(syntax.IsWordChar) == (n.T == syntax.NtBoundary)
	case syntax.NtECMABoundary, syntax.NtNonECMABoundary:
		return boundary(func(r rune) bool { return r <= unicode.MaxASCII && syntax.IsWordChar(r) }) == (n.T == syntax.NtECMABoundary)
	}
	panic(fmt.Sprintf("schema: a pattern has a node of the unknown type %d", n.T))
}

// direction is -1 in a lookbehind, which is matched backwards.
func direction(n *syntax.RegexNode) int {
	if n.Options&syntax.RightToLeft != 0 {
		return -1
	}
	return 1
}

// take moves t over one character, if n accepts it.
func (b *backtracker) take(t *thread, n *syntax.RegexNode) (ok bool) {
	b.meter.tick(runeTicks)
	switch i := min(t.at, t.at+direction(n)); {
	case i < 0 || i == len(b.text):
	case n.IsSetFamily():
		ok = n.Set.CharIn(b.text[i])
	default:
		ok = (b.text[i] == n.Ch) == n.IsOneFamily()
	}
	if ok {
		t.at += direction(n)
	}
	return ok
}

// takeRun matches a repeat of one character. It keeps one choice however long the run
// is: to take one more if it is lazy, and one fewer if it is greedy.
func (b *backtracker) takeRun(t *thread, now *task) bool {
	n, count := now.node, now.done
	lazy := n.T == syntax.NtOnelazy || n.T == syntax.NtNotonelazy || n.T == syntax.NtSetlazy
	limit := n.N
	if lazy {
		limit = n.M
	}
	switch {
	case now.from == 0: // the first try
		for count < limit && b.take(t, n) {
			count++
		}
	case !lazy:
		t.at, count = t.at-direction(n), count-1
	case b.take(t, n):
		count++
	default:
		return false
	}
	if count < n.M {
		return false
	}
	if lazy && count < n.N || !lazy && count > n.M && !n.IsAtomicloopFamily() {
		b.keep(t, &task{n, count, 1, now.next})
	}
	return true
}

func (b *backtracker) takeText(t *thread, n *syntax.RegexNode, want []rune) bool {
	to := t.at + direction(n)*len(want)
	if to < 0 || to > len(b.text) {
		return false
	}
	got := b.text[min(t.at, to):max(t.at, to)]
	t.at = to
	return slices.EqualFunc(got, want, func(x, y rune) bool {
		b.meter.tick(runeTicks)
		return x == y || n.Options&syntax.IgnoreCase != 0 && strings.EqualFold(string(x), string(y))
	})
}

// captured returns what a group last matched, which is nothing if it has not.
func (b *backtracker) captured(t *thread, group int) []rune {
	for c := t.captures; c != nil; c = c.earlier {
		if b.meter.tick(runeTicks); c.group == group {
			return b.text[c.from:c.to]
		}
	}
	return nil
}
