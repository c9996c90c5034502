package stored

import (
	"context"
	"flag"
	"maps"
	"testing"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/server/apikey"
	"github.com/tarry-run/tarry/internal/store"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

var storeAs = flag.String("store-as", "", "write this release's fixtures to that `folder` of "+fixtures)

func TestStoreThisRelease(t *testing.T) {
	if *storeAs == "" {
		t.Skip("writes fixtures when given -store-as")
	}
	onEachStore(t, func(t *testing.T, kind string, newPlace func() Place) {
		var f fixture
		place := newPlace()
		s, queues, closeStore := open(t, place)
		f.Messages, f.Before = play(t, s)
		if place.Path != "" {
			fill(t, queues, f.Messages)
			f.Messages = nil
		}
		keys, grant := apikey.New(s), apikey.Grant{Tenant: admin.Tenant, Scopes: []apikey.Scope{apikey.Read}}
		for _, token := range []*string{&f.APIKey, &f.RevokedKey} {
			var err error
			*token, _, err = keys.Create(t.Context(), grant)
			ok(t, err)
		}
		must(keys.Revoke(t.Context(), must(keys.Check(t.Context(), f.RevokedKey))(t).ID))(t)
		closeStore()
		f.Raw, f.Time = place.Dump(t), time.Now()

		w := f.restore(t, newPlace())
		f.Shown = w.show()
		f.Ending = w.finish()
		if !t.Failed() {
			Write(t, fixturePath(*storeAs, kind), f)
		}
	})
}

// play plays every story into a store, and returns what they left in the queues.
func play(t *testing.T, into store.Store) (left map[string][]queue.Message, done outside) {
	left, done.Callbacks = map[string][]queue.Message{}, map[string]string{}
	for i, story := range stories {
		queues := inmem.NewQueues()
		served := queues
		served.Runs = lastGasp{queues.Runs.(*inmem.Queue)}
		s := &stage{world: newWorld(t, into, served), ref: engine.Ref{Session: story.session}, agent: story.agent}
		s.ctx, s.die = context.WithCancel(t.Context())
		if i == 0 {
			s.push("shop", scripted+"description: The first generation")
			time.Sleep(time.Second)
			for name, yaml := range agents {
				s.push(name, yaml)
			}
		}
		story.play(s)
		for name, q := range named(queues) {
			for _, d := range q.(*inmem.Queue).Messages() {
				left[name] = append(left[name], d.Message)
			}
		}
		done.Paid, done.Charged = append(done.Paid, s.Paid...), append(done.Charged, s.Charged...)
		maps.Copy(done.Callbacks, s.Callbacks)
	}
	return left, done
}
