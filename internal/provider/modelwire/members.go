package modelwire

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// members is a JSON object that keeps the order of its keys.
type members []member

type member struct{ name, raw string }

// membersOf returns none for what is not an object.
func membersOf(object gjson.Result) (all members) {
	if object.IsObject() {
		object.ForEach(func(name, value gjson.Result) bool {
			all = append(all, member{name.Str, value.Raw})
			return true
		})
	}
	return all
}

// set replaces a member in its place, or adds it at the end.
func (all *members) set(name, raw string) {
	if i := slices.IndexFunc(*all, func(m member) bool { return m.name == name }); i >= 0 {
		(*all)[i].raw = raw
	} else {
		*all = append(*all, member{name, raw})
	}
}

func (all *members) String() string {
	pairs := make([]string, len(*all))
	for i, m := range *all {
		name, _ := json.Marshal(m.name) // a string always encodes
		pairs[i] = string(name) + ":" + m.raw
	}
	return "{" + strings.Join(pairs, ",") + "}"
}
