package input

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"
)

func indent(text string) string {
	var out bytes.Buffer
	_ = json.Indent(&out, []byte(text), "", "\t") // every caller's is valid
	return out.String()
}

func compress(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text)) // a Buffer never fails
	_ = w.Close()
	return out.String()
}

var random = regexp.MustCompile(`[0-9a-f]{24}`)

// asSaved is JSON as Notepad would save it.
func asSaved(text string) string {
	return "\ufeff\r\n" + strings.ReplaceAll(indent(text), "\n", " \r\n") + "\r\n\r\n"
}

func TestAnUntidyBodyOrMessageDoesWhatACleanOneDoes(t *testing.T) {
	same := func(send func(*world, string) string, body string) {
		var results []string
		for _, text := range []string{body, asSaved(body)} {
			t.Run("", func(t *testing.T) {
				play(t, func(w *world) {
					if cause := send(w, text); cause != "" {
						w.Fatalf("%q: %s", text, cause)
					}
					w.work()
					results = append(results, random.ReplaceAllString(w.history(), ""))
				})
			})
		}
		if len(results) == 2 && results[0] != results[1] {
			t.Errorf("%s gave\n%s\nand, untidy,\n%s", body, results[0], results[1])
		}
	}
	for _, c := range bodies {
		same(func(w *world, body string) string { return w.refusal(w.do(c[0], body)) }, c[1])
	}
	same(func(w *world, body string) string { return w.deliver(false, body) }, turnMessage)
	same(func(w *world, body string) string { return w.deliver(true, body) }, approvalMessage)
}

func TestAMistakeInABodyOrMessageIsNamed(t *testing.T) {
	const good = `{"agent":"clerk","user":"Zoë","input":"Hi"}`
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(good)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	edit := func(old, text string) string { return strings.ReplaceAll(indent(good), old, text) }
	play(t, func(w *world) {
		for body, want := range map[string]string{
			"\r\n" + edit("input", "inptu"): `line 5: unknown field "inptu": did you mean "input"?`,
			edit(`"Zoë"`, "17"):             "line 3: user: expected a string",
			edit(`"Hi"`, `"Hi",`):           "line 5: not valid JSON: a comma after the last item",
			edit(`"Hi"`, `“Hi”`):            "line 4: not valid JSON: a curly quote",
			edit(`"Hi"`, `"Hi" // greet`):   "line 4: not valid JSON: a comment",
			edit("Hi", "Hi\nthere"):         `line 4: not valid JSON: a string is not closed, or has a line break`,
			edit(`"`, "'"):                  "line 2: not valid JSON: a single quote",
			edit("\t", "\u00a0"):            "line 2: not valid JSON: a no-break space",
			"```json\n" + good + "\n```":    "line 1: not valid JSON: a Markdown code fence",
			"agent=clerk&input=Hi":          "this is a form",
			edit("ë", "\xeb"):               "not encoded in UTF-8",
			wide:                            "UTF-16",
			compress(good):                  "compressed with gzip",
		} {
			for _, got := range []string{w.refusal(w.do("POST /v1/sessions/n/turns", body)), w.deliver(false, body)} {
				if !strings.Contains(got, want) {
					w.Errorf("%q: got %q, want %q", body, got, want)
				}
			}
		}
		w.want("GET /v1/sessions/n", "", http.StatusNotFound)
	})
}
