package stored

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarry-run/tarry/internal/aws/awstest"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/store"
	"github.com/tarry-run/tarry/internal/store/inmem"
	"github.com/tarry-run/tarry/internal/store/sqlite"
)

// fixtures has a folder for each release. A released file is never changed or removed.
const fixtures = "../e2e/testdata/stored"

var stores = []string{"sqlite", "dynamodb"}

// fixture is a deployment that a release stopped in the middle of its work.
type fixture struct {
	Raw
	// Messages is what SQS held, by queue. A SQLite file holds its own.
	Messages map[string][]queue.Message `json:",omitempty"`
	// Time is when it stopped, by the fake clock.
	Time               time.Time
	APIKey, RevokedKey string
	Before             outside

	// Shown is what the release showed of it, and Ending is how the release went on.
	Shown  map[string]any
	Ending ending
}

func fixturePath(release, kind string) string {
	return filepath.Join(fixtures, release, "every-kind-"+kind+".json.gz")
}

func releases(t *testing.T) (names []string) {
	for _, folder := range must(os.ReadDir(fixtures))(t) {
		names = append(names, folder.Name())
	}
	return names
}

// onEachStore runs test on a fake clock for each kind of store, of which it can
// make as many as it likes.
func onEachStore(t *testing.T, test func(t *testing.T, kind string, newPlace func() Place)) {
	for _, kind := range stores {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			if kind == "dynamodb" {
				awstest.New(t) // skips from outside the bubble
			}
			synctest.Test(t, func(t *testing.T) {
				test(t, kind, func() Place {
					if kind == "sqlite" {
						return Place{Path: filepath.Join(t.TempDir(), "tarry.db")}
					}
					cloud := awstest.New(t)
					// An open connection would stop the clock.
					cloud.Config.HTTPClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
					return Place{Cloud: cloud}
				})
			})
		})
	}
}

// open opens a place. DynamoDB gets queues in memory, as SQS has no fake clock.
func open(t *testing.T, p Place) (_ store.Store, _ queue.Set, closeStore func()) {
	if p.Path == "" {
		return p.Cloud.Store(t), inmem.NewQueues(), func() {}
	}
	db := must(sqlite.Open(p.Path))(t)
	closeStore = sync.OnceFunc(func() { ok(t, db.Close()) })
	t.Cleanup(closeStore)
	return db.Store(), must(db.Queues())(t), closeStore
}

func fill(t *testing.T, queues queue.Set, messages map[string][]queue.Message) {
	for name, q := range named(queues) {
		for _, m := range messages[name] {
			ok(t, q.Send(t.Context(), m))
		}
	}
}

// restore brings the deployment back, at the time that it stopped.
func (f fixture) restore(t *testing.T, p Place) *world {
	time.Sleep(time.Until(f.Time))
	p.Restore(t, f.Raw)
	s, queues, _ := open(t, p)
	fill(t, queues, f.Messages)
	w := newWorld(t, s, queues)
	maps.Copy(w.Callbacks, f.Before.Callbacks)
	return w
}
