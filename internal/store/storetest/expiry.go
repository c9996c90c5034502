package storetest

import (
	"testing"
	"time"

	"github.com/tarry-run/tarry/internal/store"
)

func expiringRecords(t *testing.T, s store.Store) {
	ctx, r := t.Context(), version("1")
	r.Expires = time.Now().Add(time.Hour)
	ok(t, s.Put(ctx, r, store.Absent))
	equal(t, due(t, s, r.Expires.Add(time.Hour), 1), nil)
	equal(t, get(t, s, r.Key).Expires, r.Expires.Truncate(time.Second).UTC())
	ok(t, s.Purge(ctx, r.Space))
	is(t, errOf(s.Get(ctx, r.Key)), store.ErrNotFound)
}

// RemovesExpired tests a store that removes expired records itself, when it is
// asked what is due.
func RemovesExpired(t *testing.T, s store.Store) {
	t.Helper()
	past := time.Now().Add(-time.Minute)
	put := func(id string, expires time.Time) {
		ok(t, s.Put(t.Context(), store.Record{Key: key("s", id), Version: "1", Expires: expires}, store.Any))
	}
	put("expired", past)
	put("later", past.Add(time.Hour))
	put("replaced", past)
	put("replaced", time.Time{})
	all := store.Range{Space: "s", Limit: 10}
	equal(t, ids(t, s, all), []string{"expired", "later", "replaced"})
	equal(t, due(t, s, time.Now(), 1), nil)
	equal(t, ids(t, s, all), []string{"later", "replaced"})
}
