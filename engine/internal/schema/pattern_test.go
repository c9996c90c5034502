package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/dlclark/regexp2/v2"
)

func quote(text string) string {
	literal, _ := json.Marshal(text)
	return string(literal)
}

func TestPatternsAsZodAndPydanticWriteThem(t *testing.T) {
	long := strings.Repeat("a", 200<<10)
	for _, c := range [][3]string{ // a pattern, what it takes and what it refuses
		{`^(?!-)[a-z-]+$`, "a-b", "-ab"},
		{`^(?!-)[a-z-]+$`, long, "ab\n"},
		{`^[\u0020-\u007e]+$`, "a ~", "é"},
		{`^.{1,2048}$`, long[:2048], long[:2049]},
		{`^[a-z]{0,1000000}$`, long, "A"},
		{`^((?!\.\.).)*$`, long[:100<<10], "a..b"},
		{`(?<!\\)"$`, `a"`, `a\"`},
		{`(?<=^\d+-)x`, "12-x", "a2-x"},
		{`^(?<q>['"]).*\k<q>$`, `'a'`, `'a"`},
		{`^(\w+) \1$`, "ab ab", "ab ac"},
		{`^\p{Script=Greek}+$`, "αβ", "ab"},
		{`^(\p{Extended_Pictographic}|\p{Emoji_Component})+$`, "😀", "a"},
		{`^\uD83D\uDE00\u{1F601}$`, "😀😁", "😀"},
		{`^(?=.)\d$`, "1", "٣"},
		{`^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$`, "a.b@example.com", "a..b@example.com"},
		{`^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$`, "-1.50", "+."},
		{`^(?!x)[\w-.]+\@\_$`, "a-.@_", "x@_"},
		{`^(?!x)\p{L}\-\p{L}$`, "é-ü", "p{L}-p{L}"},
		{`(?i)\A(?P<a>x)(?!y)\w\Z`, "Xz", "xY"},
		{`^[^]$`, "\n", "ab"},
		// These are in Go's syntax, and keep its meaning.
		{`^[[:alpha:]]\pL\z`, "aé", "1é"},
		{`^.\s$`, "\r ", "a\u00a0"},
	} {
		schema := `{"pattern":` + quote(c[0]) + `}`
		if err := validate(t, schema, quote(c[1])); err != nil {
			t.Errorf("%s refuses %.20q: %v", c[0], c[1], err)
		}
		if err := validate(t, schema, quote(c[2])); !strings.Contains(fmt.Sprint(err), "does not match") {
			t.Errorf("%s on %.20q: got %v", c[0], c[2], err)
		}
	}
}

func TestACatastrophicMatchIsGivenUpWithNoClock(t *testing.T) {
	hostile := quote(strings.Repeat("a", 200<<10) + "!")
	for _, c := range [][2]string{
		{`{"pattern":"^(?=a)(a|aa)+$"}`, hostile},
		{`{"not":{"pattern":"^(a*)*\\1b"}}`, hostile},
		{`{"pattern":"(?=.*b)"}`, hostile},
		{`{"pattern":"(?:(?=a)|(?!b)){2000000000}b"}`, hostile},
		{`{"patternProperties":{"^(?=a)(a|aa)+$":{}}}`, `{` + hostile + `:1}`},
	} {
		synctest.Test(t, func(t *testing.T) {
			if err := validate(t, c[0], c[1]); !errors.Is(err, ErrTooCostly) {
				t.Errorf("%s: got %.200v", c[0], err)
			}
		})
	}
}

func randomPattern(r *rand.Rand, depth int) string {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	var text strings.Builder
	for range 1 + r.IntN(3) {
		repeat := pick("", "", "", "*", "+", "?", "*?", "+?", "{2}", "{1,2}", "{0,2}?")
		switch kind := r.IntN(8); {
		case kind == 0:
			text.WriteString(pick("^", "$", `\b`, `\B`))
		case kind == 1 && depth > 0:
			text.WriteString(pick("(?=", "(?!", "(?<=", "(?<!") + randomPattern(r, depth-1) + ")")
		case kind <= 3 && depth > 0:
			text.WriteString(pick("(", "(?:") + pick("a", "b", "-") + randomPattern(r, depth-1) + pick("", "|b", "|-a") + ")" + repeat)
		default:
			text.WriteString(pick("a", "b", "ab", ".", "[^a]", `\w`, "-", `\1`) + repeat)
		}
	}
	return text.String()
}

func TestTheCountedMatchAgreesWithTheLibrary(t *testing.T) {
	r, compared := rand.New(rand.NewPCG(1, 2)), 0
	for range 3000 {
		pattern := randomPattern(r, 2)
		library, err := regexp2.Compile(pattern, regexp2.ECMAScript|regexp2.Unicode)
		if err != nil { // it refers to a group that it lacks
			continue
		}
		tree, err := parseECMAScript(pattern)
		if err != nil {
			t.Fatal(pattern, err)
		}
		for range 20 {
			text := make([]rune, r.IntN(7))
			for i := range text {
				text[i] = rune("aab-"[r.IntN(4)])
			}
			compared++
			want, _ := library.MatchRunes(text)
			if got := (&backtracker{text: text, meter: &meter{}}).search(tree); got != want {
				t.Fatalf("%s on %q: got %v", pattern, string(text), got)
			}
		}
	}
	if compared < 30_000 {
		t.Errorf("only %d matches were compared", compared)
	}
}

func TestAPatternThatWouldTakeLongToParseIsRefused(t *testing.T) {
	_, err := Compile([]byte(`{"pattern":"(?=a)` + strings.Repeat("(", 4000) + "a" + strings.Repeat(")*", 4000) + `"}`))
	if !strings.Contains(fmt.Sprint(err), "200 opening parentheses") {
		t.Errorf("got %v", err)
	}
}
