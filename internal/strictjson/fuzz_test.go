package strictjson_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/tarry-run/tarry/internal/strictjson"
)

// What passes reads as encoding/json reads it, an editor's additions change no
// verdict, and an error is short.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		`{"Session_ID":"a","user":"\"[","files":{"a":"aGk="},"lines":[{"count":1}],"input":[1e999,{"a":null}]}`,
		"{\n\"user\": 'a',\n}", "\n{\n\"usr\":1}", `{"user":"a","USER":"b"}`, "a=b", "\xff\xfe{\x00", "\x1f\x8b", "[[", "",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, saved, want order
		err := strictjson.DecodeDocument(data, &got)
		if text := strictjson.Trim(data); err == nil && (json.Unmarshal(text, &want) != nil || !reflect.DeepEqual(got, want)) {
			t.Errorf("got %+v, and encoding/json %+v", got, want)
		}
		if err != nil && len(err.Error()) > 2000 {
			t.Errorf("the error is %d bytes long", len(err.Error()))
		}
		if json.Valid(data) {
			savedErr := strictjson.DecodeDocument([]byte("\ufeff\r\n"+string(data)+"\r\n"), &saved)
			if (err == nil) != (savedErr == nil) || !reflect.DeepEqual(got, saved) {
				t.Errorf("got %v, and with a byte order mark %v", err, savedErr)
			}
		}
	})
}
