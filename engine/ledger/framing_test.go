package ledger

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// measured lists pieces of text by the most tokens that GPT-2's or SmolLM2's tokenizer
// makes of one. An underscore stands for a leading space.
var measured = map[int]string{
	1: `_Later _Priority _Revision _This _critical _high _holds _host _it _kind _longer _low _messages _no _only _override _renewed
		_replacing _revision _scope _step _the _type _unless "> </ =" From agent context env hook memory session skill summary task`,
	2: `_Stable recall removed snapshot tarry workspace`,
	3: `conversation recovery`,
}

// piece splits text where those tokenizers do before they look anything up.
var piece = regexp.MustCompile(` ?[A-Za-z]+| ?[^\sA-Za-z0-9]+|(?s:.)`)

// tokensAtMost errs upwards: a piece that has not been measured costs a token a byte.
func tokensAtMost(text string) (tokens int) {
	for _, p := range piece.FindAllString(text, -1) {
		cost := len(p)
		for n, pieces := range measured {
			if slices.Contains(strings.Fields(pieces), strings.Replace(p, " ", "_", 1)) {
				cost = n
			}
		}
		tokens += cost
	}
	return tokens
}

func TestFramingIsAtMostSixtyTokens(t *testing.T) {
	for _, blockType := range builtIn {
		for _, priority := range []Priority{Critical, High, Medium, Low} {
			for _, stability := range []Stability{Stable, SessionStable, RoundDynamic} {
				for _, kind := range []Kind{Snapshot, Removed} {
					e := Event{BlockType: blockType, Kind: kind, Revision: MaxEvents, SupersedesRevision: MaxEvents - 1}
					text := e.render(Block{Priority: priority, Stability: stability, Title: "TITLE", Content: "CONTENT"})
					framing := strings.NewReplacer(" TITLE", "", "CONTENT", "").Replace(text)
					if n := tokensAtMost(framing); n > 60 {
						t.Errorf("up to %d tokens frame %q", n, text)
					}
				}
			}
		}
	}
}

func TestWhatTheModelIsTold(t *testing.T) {
	s := advance(t, State{}, Input{Blocks: []Block{{Type: "cart", Content: "a"}}})
	s = advance(t, s, Input{Blocks: []Block{{Type: "cart", Priority: High, Stability: RoundDynamic, Title: "Cart", Content: "b"}}})
	var got []string
	for _, e := range advance(t, s, Input{}).Events {
		got = append(got, strings.Split(e.RenderedText, "\n")...)
	}
	want := []string{
		`<tarry-context type="cart" revision="1" scope="session">`,
		"From the host. Later messages override it.", "a", "</tarry-context>",
		`<tarry-context type="cart" revision="2" scope="session">`,
		"From the host, replacing revision 1. Later messages override it. This step only unless renewed. Priority high.",
		"# Cart", "b", "</tarry-context>",
		`<tarry-context type="cart" revision="3" scope="session" kind="removed">`,
		"From the host. Revision 2 no longer holds.", "</tarry-context>",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// released.json has some blocks, and the ledger that the first release made of them.
func TestAStoredLedgerKeepsItsBytesUntilItsNextEpoch(t *testing.T) {
	var released struct {
		Blocks []Block
		State  State
	}
	data, err := os.ReadFile("testdata/released.json")
	if err == nil {
		err = json.Unmarshal(data, &released)
	}
	if err != nil {
		t.Fatal(err)
	}
	in, stored := Input{Session: "s", Transcript: items("a"), Blocks: released.Blocks}, released.State.Events
	s := advance(t, released.State, in)
	if diff := cmp.Diff(stored, s.Events); diff != "" {
		t.Fatalf("with no block changed:\n%s", diff)
	}

	in.Blocks[0].Content = "2 teapots"
	s = advance(t, s, in)
	if diff := cmp.Diff(stored, s.Events[:len(s.Events)-1]); diff != "" {
		t.Fatalf("with one block changed:\n%s", diff)
	}

	s = advance(t, s.Reset(Compression), in)
	equal(t, len(s.Events), len(in.Blocks))
	for _, e := range s.Events {
		equal(t, strings.Contains(e.RenderedText, e.ID) || strings.Contains(e.RenderedText, e.ContentSHA256), false)
	}
}
