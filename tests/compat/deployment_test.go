package compat

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite"
)

// invoke runs a function on the data in dir, and returns its response.
func invoke(t *testing.T, dir, function string, event object) string {
	t.Helper()
	write(t, filepath.Join(dir, "event.json"), toJSON(event))
	return tarry(t, dir, nil, "invoke", function, "event.json", "--data", ".")
}

type message struct {
	id, body   string
	attributes map[string]string
}

// deployment reaches the queues from outside: in through "tarry invoke", and out
// through the SQLite file, whose tables are as released as the messages.
type deployment struct {
	dir string
	// inTransit may change a body that is sent or taken.
	inTransit func(string) string
}

func newDeployment(t *testing.T, samples string) deployment {
	d := deployment{t.TempDir(), edit{}.apply}
	write(t, filepath.Join(d.dir, "agents/clerk/agent.yaml"), toJSON(messageSamples(t, samples).Agent))
	return d
}

// send gives a function a batch, and returns the ids of the messages that failed.
func (d deployment) send(t *testing.T, function string, batch []message) (failed []string) {
	t.Helper()
	if len(batch) == 0 {
		return nil
	}
	var records []object
	for _, m := range batch {
		records = append(records, object{"messageId": m.id, "body": d.inTransit(m.body)})
	}
	for _, failure := range at[[]any](fromJSON[object](t, invoke(t, d.dir, function, object{"Records": records})), "batchItemFailures") {
		failed = append(failed, at[string](failure, "itemIdentifier"))
	}
	return failed
}

// take empties a queue.
func (d deployment) take(t *testing.T, queue string) (all []message) {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(d.dir, "tarry.db"))
	check(t, err)
	defer db.Close()
	rows, err := db.Query(`SELECT id, body, attributes FROM messages JOIN payloads USING (id) WHERE queue = ? ORDER BY position`, queue)
	check(t, err)
	defer rows.Close()
	for rows.Next() {
		var id, body, attributes string
		check(t, rows.Scan(&id, &body, &attributes))
		all = append(all, message{id, d.inTransit(body), fromJSON[map[string]string](t, attributes)})
	}
	check(t, rows.Err())
	_, err = db.Exec(`DELETE FROM messages WHERE queue = ?`, queue)
	check(t, err)
	return all
}
