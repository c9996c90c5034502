package worker

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/tarry-run/tarry/engine/internal/check"
	"github.com/tarry-run/tarry/internal/strictjson"
)

// decodeReplacement reads what a hook returned. It refuses an unknown key, and
// the lack of one whose tag does not let it be omitted.
func decodeReplacement[R any](raw json.RawMessage, into *R) error {
	if !check.Given(raw) {
		return errors.New("it is null; return undefined to change nothing")
	}
	if err := strictjson.Decode(raw, into); err != nil {
		return err
	}
	var value any
	if err := json.Unmarshal(raw, &value); err != nil {
		return err
	}
	return checkComplete(value, reflect.TypeFor[R](), "")
}

// checkComplete finds what value, which fits t, has left out or set to null.
func checkComplete(value any, t reflect.Type, path string) (err error) {
	switch {
	case value == nil:
		return fmt.Errorf("%s is missing", strings.TrimPrefix(path, "."))
	case t == reflect.TypeFor[json.RawMessage]():
	case t.Kind() == reflect.Pointer:
		return checkComplete(value, t.Elem(), path)
	case t.Kind() == reflect.Slice:
		items, _ := value.([]any)
		for i := 0; i < len(items) && err == nil; i++ {
			err = checkComplete(items[i], t.Elem(), fmt.Sprintf("%s[%d]", path, i))
		}
	case t.Kind() == reflect.Struct:
		members, _ := value.(map[string]any)
		for field := range t.Fields() {
			name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
			if err == nil && (option == "" || members[name] != nil) {
				err = checkComplete(members[name], field.Type, path+"."+name)
			}
		}
	}
	return err
}

// sameJSON reports whether JavaScript would read two texts as the same value.
func sameJSON(a, b json.RawMessage) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}
