package openai_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/tarry-run/tarry/engine/model"
)

const noIndex = -1

// piece is a chunk with one fragment of a call. Empty fields are left out.
func piece(index int, id, name string, args any) string {
	function := map[string]any{}
	entry := map[string]any{"function": function}
	if index != noIndex {
		entry["index"] = index
	}
	if id != "" {
		entry["id"] = id
	}
	if name != "" {
		function["name"] = name
	}
	if args != "" {
		function["arguments"] = args
	}
	data, _ := json.Marshal(entry)
	return delta(`"tool_calls":[` + string(data) + `]`)
}

func call(id, name, input string) model.Call { return model.Call{ID: id, Name: name, Input: input} }

func wantCalls(t *testing.T, stream string, want []model.Call) {
	t.Helper()
	reply := complete(t, replay(t, stream+end).request())
	if !slices.Equal(reply.Message.Calls, want) || reply.Stop != model.Finished {
		t.Errorf("got %v (%s), want %v, from\n%s", reply.Message.Calls, reply.Stop, want, stream)
	}
}

func TestCallsAreAssembledHoweverTheyAreStreamed(t *testing.T) {
	const head, tail, x, y = `{"n":`, `1}`, `{"n":1}`, `{"n":2}`
	type calls = []model.Call
	one := calls{call("a", "pay", x)}
	two := calls{call("a", "pay", x), call("b", "pay", y)}
	for name, c := range map[string]struct {
		stream string
		want   calls
	}{
		"interleaved":              {piece(0, "a", "pay", head) + piece(1, "b", "pay", head) + piece(0, "", "", tail) + piece(1, "", "", "2}"), two},
		"interleaved by id alone":  {piece(noIndex, "a", "pay", head) + piece(noIndex, "b", "pay", head) + piece(noIndex, "a", "", tail) + piece(noIndex, "b", "", "2}"), two},
		"index grows by the chunk": {piece(0, "a", "pay", "") + piece(1, "", "", head) + piece(2, "", "", tail), one},
		"new id for each chunk":    {piece(0, "a", "pay", "") + piece(0, "b", "", head) + piece(0, "c", "", tail) + piece(0, "d", "", ""), one},
		"new id, name repeated":    {piece(0, "a", "pay", "") + piece(0, "b", "pay", head) + piece(0, "c", "pay", tail), one},
		"id comes late":            {piece(0, "null", "pay", head) + piece(0, "a", "", tail), one},
		"name comes late":          {piece(0, "a", "", x) + piece(0, "", "pay", ""), one},
		"name repeated at the end": {piece(0, "a", "pay", x) + piece(0, "a", "pay", ""), one},
		"name in pieces":           {piece(0, "a", "look", "") + piece(0, "", "_up", x), calls{call("a", "look_up", x)}},
		"name grows":               {piece(0, "a", "look", "") + piece(0, "", "look_up", x), calls{call("a", "look_up", x)}},
		"name with markup":         {piece(0, "a", "functions.pay<|channel|>commentary", x), one},
		"unknown name":             {piece(0, "a", "functions.fly", x), calls{call("a", "functions.fly", x)}},
		"arguments as an object":   {piece(0, "a", "pay", json.RawMessage(x)), one},
		"arguments encoded twice":  {piece(0, "a", "pay", strconv.Quote(x)), one},
		"arguments grow":           {piece(0, "a", "pay", `{`) + piece(0, "", "", head) + piece(0, "", "", x), one},
		"arguments sent again":     {piece(0, "a", "pay", `{"n": `) + piece(0, "", "", tail) + piece(0, "", "", x), one},
		"call sent again":          {piece(0, "a", "pay", head) + piece(0, "", "", tail) + piece(0, "a", "pay", strconv.Quote(x)) + piece(0, "a", "pay", x), one},
		"placeholder first":        {piece(0, "a", "pay", "{}") + piece(0, "", "", head) + piece(0, "", "", tail), one},
		"placeholder, name again":  {piece(0, "a", "pay", "{}") + piece(0, "a", "pay", x), one},
		"placeholder last":         {piece(0, "a", "pay", x) + piece(0, "", "", "{}"), one},
		"function_call":            {delta(`"function_call":{"name":"pay"}`) + delta(`"function_call":{"arguments":"{}"}`), calls{call("", "pay", "{}")}},
		"null fields":              {piece(0, "a", "pay", x) + delta(`"tool_calls":null,"function_call":null`) + delta(`"tool_calls":[{"id":null,"function":{"name":null,"arguments":null}}]`), one},
		"equal calls, two ids":     {piece(0, "a", "pay", x) + piece(0, "b", "pay", x), calls{call("a", "pay", x), call("b", "pay", x)}},
		"equal calls, no ids":      {piece(0, "", "pay", x) + piece(0, "", "pay", x), calls{call("", "pay", x), call("", "pay", x)}},
		"no arguments, no ids":     {piece(0, "", "look", "") + piece(0, "", "pay", ""), calls{call("", "look", ""), call("", "pay", "")}},
		"the model's own mistake":  {piece(0, "a", "pay", x) + piece(0, "", "", y), calls{call("a", "pay", x+y)}},
		"an unclosed object":       {piece(0, "a", "pay", `{"m":`) + piece(0, "", "", x), calls{call("a", "pay", `{"m":`+x)}},
	} {
		t.Run(name, func(t *testing.T) { wantCalls(t, c.stream, c.want) })
	}
}

func TestCallsSurviveAnyMixOfNumberingNamingAndCutting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		indexes := [][]int{{0, 1, 2}, {1, 2, 3}, {0, 0, 0}, {noIndex, noIndex, noIndex}}[random.IntN(4)]
		ids := [][]string{{"a", "b", "c"}, {"a", "a", "a"}, {"", "", ""}}[random.IntN(3)]
		repeatID, repeatName, cumulative := random.IntN(2) == 0, random.IntN(2) == 0, random.IntN(4) == 0
		var stream string
		var want []model.Call
		for i := range 1 + random.IntN(3) {
			c := call(ids[i], []string{"look", "look_up", "pay"}[random.IntN(3)], `{"a":{"a":{}},"s":"}{","n":`+strconv.Itoa(i)+`}`)
			want = append(want, c)
			id, name := c.ID, c.Name
			for from, to := 0, 0; to < len(c.Input); {
				if !cumulative {
					from = to
				}
				to = min(len(c.Input), to+random.IntN(12))
				stream += piece(indexes[i], id, name, c.Input[from:to])
				if !repeatID {
					id = ""
				}
				if !repeatName {
					name = ""
				}
			}
		}
		wantCalls(t, stream, want)
	}
}
