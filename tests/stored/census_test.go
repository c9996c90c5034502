package stored

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"encoding/json"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// contents is a fixture's raw values. It is read without the stores or the
// engine, so that no change to them can change what is counted.
type contents struct {
	// journals has each journal's commits by number.
	journals map[string]map[uint64][]byte
	records  []record
	blobs    map[string][]byte
	messages map[string][]string
}

type record struct {
	space, id string
	due       bool
	data      []byte
}

func (c *contents) addCommit(journal string, seq uint64, data []byte) {
	if c.journals[journal] == nil {
		c.journals[journal] = map[uint64][]byte{}
	}
	c.journals[journal][seq] = data
}

func (f fixture) contents(t *testing.T) *contents {
	c := &contents{journals: map[string]map[uint64][]byte{}, blobs: map[string][]byte{}, messages: map[string][]string{}}
	if f.SQLite != nil {
		c.readSQLite(t, f.Raw)
	}
	for _, it := range f.Items {
		if kind, name, _ := strings.Cut(it["pk"].S, "#"); kind == "j" {
			c.addCommit(name, must(strconv.ParseUint(it["sk"].S, 16, 64))(t), it["d"].B)
		} else {
			c.records = append(c.records, record{name, it["sk"].S[1:], it["due_at"].N != "", it["d"].B})
		}
	}
	maps.Copy(c.blobs, f.Objects)
	for name, messages := range f.Messages {
		for _, m := range messages {
			c.messages[name] = append(c.messages[name], m.Body)
		}
	}
	return c
}

func (c *contents) readSQLite(t *testing.T, raw Raw) {
	place := Place{Path: filepath.Join(t.TempDir(), "tarry.db")}
	place.Restore(t, raw)
	db := must(sql.Open("sqlite", place.Path))(t)
	defer db.Close()
	rows, err := db.Query(`
		SELECT 'commit', journal, '', seq, data FROM commits UNION ALL
		SELECT 'record', space, id, due IS NOT NULL, data FROM records UNION ALL
		SELECT 'blob', name, '', 0, data FROM blobs UNION ALL
		SELECT 'message', queue, '', 0, body FROM messages JOIN payloads USING (id)`)
	ok(t, err)
	defer rows.Close()
	for rows.Next() {
		var table, name, id string
		var n uint64
		var data []byte
		ok(t, rows.Scan(&table, &name, &id, &n, &data))
		switch table {
		case "commit":
			c.addCommit(name, n, data)
		case "record":
			c.records = append(c.records, record{name, id, n == 1, data})
		case "blob":
			c.blobs[name] = data
		case "message":
			c.messages[name] = append(c.messages[name], string(data))
		}
	}
	ok(t, rows.Err())
}

var forms = map[byte]string{'j': "json", 'z': "gzip", 'b': "blob"}

// unpack returns a value's JSON. A value is a format version, a form, and the rest.
func unpack(t testing.TB, value []byte, blobs map[string][]byte) []byte {
	switch rest := value[2:]; forms[value[1]] {
	case "gzip":
		return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(rest)))(t)))(t)
	case "blob":
		return unpack(t, blobs[string(rest)], nil)
	default:
		return rest
	}
}

func decode[T any](t testing.TB, text []byte) (value T) {
	t.Helper()
	ok(t, json.Unmarshal(text, &value))
	return value
}

type object = map[string]json.RawMessage

// census has the kinds of thing that were found, by topic.
type census map[string][]string

func (c census) add(topic, kind string) {
	if i, found := slices.BinarySearch(c[topic], kind); !found {
		c[topic] = slices.Insert(c[topic], i, kind)
	}
}

func (f fixture) census(t *testing.T) census {
	found, c := census{}, f.contents(t)
	for _, commits := range c.journals {
		c.countJournal(t, found, commits)
	}
	for _, r := range c.records {
		c.countRecord(t, found, r)
	}
	for name, data := range c.blobs {
		parts := strings.Split(name, "/")
		folder := parts[len(parts)-2]
		if parts[0] == "!agents" {
			folder = parts[0]
		}
		found.add("blob", folder)
		if folder != "snapshots" {
			continue
		}
		for _, effect := range decode[struct{ Effects []object }](t, unpack(t, data, nil)).Effects {
			delete(effect, "seq")
			for field := range effect {
				found.add("effect in a snapshot", field)
			}
		}
	}
	for name, bodies := range c.messages {
		found.add("queue", name)
		for _, body := range bodies {
			if name == "runs.fifo" {
				for field := range decode[object](t, []byte(body)) {
					found.add("field of a wake", field)
				}
			}
		}
	}
	f.countWaits(t, found)
	return found
}

// effectOf names the effect that an event calls for.
var effectOf = map[string]string{
	"turn_ended": "announce", "asked": "publish", "answered": "publish", "registered": "publish", "settled": "publish",
	"assigned": "assign", "recalled": "recall", "intercepted": "intercept", "merged": "merge",
	"step_deferred": "wake_at", "retained": "retain", "session_deleted": "erase",
}

func (c *contents) countJournal(t *testing.T, found census, commits map[uint64][]byte) {
	effects, done := map[uint64]string{}, uint64(0)
	for seq, data := range commits {
		found.add("form of a commit", forms[data[1]])
		for i, event := range decode[struct{ Events []object }](t, unpack(t, data, c.blobs)).Events {
			for name, text := range event {
				found.add("event", name)
				e := decode[struct {
					Through          uint64
					Inherited, Timer bool
				}](t, text)
				done = max(done, e.Through)
				if !e.Inherited && (name != "step_deferred" || e.Timer) {
					effects[seq+uint64(i)] = effectOf[name]
				}
			}
		}
	}
	for seq, effect := range effects {
		if effect != "" && seq > done {
			found.add("unsent effect", effect)
		}
	}
}

func (c *contents) countRecord(t *testing.T, found census, r record) {
	kind, _, _ := strings.Cut(r.space, "/")
	if strings.Count(r.space, "/") == 2 { // a journal's own space
		kind, _, _ = strings.Cut(r.id, "/")
		kind = "journal:" + kind
	}
	found.add("record", kind)
	if kind == "apikeys" { // plain JSON
		return
	}
	found.add("form of a record", forms[r.data[1]])
	if r.due {
		chore := decode[object](t, unpack(t, r.data, c.blobs))
		delete(chore, "at")
		for field := range chore {
			found.add("chore", field)
		}
	}
}

// countWaits goes by what the release showed, since a wait is no one value.
func (f fixture) countWaits(t *testing.T, found census) {
	type turn struct {
		Status    string
		WaitingOn []struct{ Kind string } `json:"waiting_on"`
	}
	for name, shown := range f.Shown {
		if !strings.Contains(name, "/") {
			continue
		}
		waiting := false
		for _, turn := range decode[struct{ Turns []turn }](t, must(json.Marshal(shown))(t)).Turns {
			found.add("status of a turn", turn.Status)
			for _, wait := range turn.WaitingOn {
				found.add("wait", wait.Kind)
			}
			if waiting && turn.Status == "queued" {
				found.add("wait", "another turn")
			}
			waiting = waiting || turn.Status == "waiting"
		}
	}
}

// deleted returns the journals of the sessions that had been deleted.
func (c *contents) deleted(t *testing.T) (journals []string) {
	for name, commits := range c.journals {
		for _, data := range commits {
			if bytes.Contains(unpack(t, data, c.blobs), []byte(`{"session_deleted":`)) {
				journals = append(journals, name)
			}
		}
	}
	return journals
}
