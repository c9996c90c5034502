package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/internal/store"
)

// Every record of the engine is named here. No id holds a slash, so no tenant's
// space can be spelt by another.

func agentKey(name string) store.Key   { return store.Key{Space: "agents", ID: name} }
func historyKey(name string) store.Key { return store.Key{Space: "generations", ID: name} }

// sessionKey keeps children apart, so that listing roots does not read them.
func sessionKey(tenant, id string) store.Key {
	if kernel.ChildID.MatchString(id) {
		return store.Key{Space: "children/" + tenant, ID: id}
	}
	return store.Key{Space: "sessions/" + tenant, ID: id}
}

func approvalKey(tenant, id string) store.Key { return store.Key{Space: "approvals/" + tenant, ID: id} }
func pendingKey(tenant, id string) store.Key  { return store.Key{Space: "pending/" + tenant, ID: id} }

// memoryKey hashes the owner, since a project's name may be any text.
func memoryKey(tenant, scope, owner string) store.Key {
	return store.Key{Space: "memory/" + tenant, ID: scope + "/" + ident.Derive(owner)}
}

// scheduleKey is in the tenant's space, so that all its schedules can be listed.
func scheduleKey(n journal.Name, name string) store.Key {
	return store.Key{Space: "schedules/" + n.Tenant, ID: n.Incarnation + ":" + name}
}

// These are in a journal's own space, and are purged with it.
func claimKey(n journal.Name, input string) store.Key  { return store.Key{Space: n.String(), ID: input} }
func choreKey(n journal.Name, id string) store.Key     { return claimKey(n, "chore/"+id) }
func childKey(n journal.Name, id string) store.Key     { return claimKey(n, "child/"+id) }
func requestKey(n journal.Name, call string) store.Key { return claimKey(n, "request/"+call) }

// A session's other branches are listed in the space of its main one: as
// branches, and once they are erased, as closed.
func branchKey(n journal.Name) store.Key { return claimKey(trunk(n), "branch/"+n.Branch) }
func closedKey(n journal.Name) store.Key { return claimKey(trunk(n), "closed/"+n.Branch) }

// So are its files, and the notes by which a service knows a repeated call.
func fileKey(n journal.Name, path string) store.Key { return claimKey(trunk(n), "file/"+path) }
func noteKey(n journal.Name, id string) store.Key   { return claimKey(trunk(n), "note/"+id) }
func fileBlob(n journal.Name, generation string) string {
	return trunk(n).String() + "/files/" + generation
}

func trunk(n journal.Name) journal.Name {
	n.Branch = journal.Main
	return n
}

var callbackKeyKey = store.Key{Space: "deployment", ID: "callback-key"}

func rejectionKey(id string) store.Key { return store.Key{Space: "rejections", ID: id} }

// A purge outlives the journal that it removes.
func purgeKey(n journal.Name) store.Key { return store.Key{Space: "purges", ID: n.String()} }

// recordDB reads and writes the records of a store as Go values.
type recordDB struct{ store store.Store }

// get reads a record into a T, and returns its version: store.Absent, if there
// is no record.
func get[T any](ctx context.Context, db *recordDB, key store.Key) (value T, version store.Version, err error) {
	r, err := db.store.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return value, store.Absent, nil
	}
	if err != nil {
		return value, store.Absent, fmt.Errorf("read %s/%s: %w", key.Space, key.ID, err)
	}
	value, err = decode[T](ctx, db, r)
	return value, r.Version, err
}

func decode[T any](ctx context.Context, db *recordDB, r store.Record) (value T, err error) {
	if _, err := codec.Unpack(ctx, db.store, r.Data, &value); err != nil {
		return value, fmt.Errorf("read %s/%s: %w", r.Space, r.ID, err)
	}
	return value, nil
}

func newVersion() store.Version { return store.Version(ident.Random()) }

// write is a record to put.
type write struct {
	key   store.Key
	value any
	// owner is the journal whose blobs take a value too large for the record.
	owner journal.Name
	due   time.Time
}

// put writes a record if its version is expect, and reports whether it was.
func (db *recordDB) put(ctx context.Context, w write, expect store.Version) (bool, error) {
	r := store.Record{Key: w.key, Version: newVersion(), Due: w.due}
	var err error
	if w.owner == (journal.Name{}) {
		r.Data, _, err = codec.Encode(w.value)
	} else {
		r.Data, _, err = codec.Pack(ctx, db.store, w.owner.String(), w.value)
	}
	if err == nil {
		err = db.store.Put(ctx, r, expect)
	}
	if err != nil && !errors.Is(err, store.ErrConflict) {
		return false, fmt.Errorf("write %s/%s: %w", w.key.Space, w.key.ID, err)
	}
	return err == nil, nil
}

// remove deletes a record, unless its version is no longer expect.
func (db *recordDB) remove(ctx context.Context, key store.Key, expect store.Version) error {
	if err := db.store.Delete(ctx, key, expect); err != nil && !errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("delete %s/%s: %w", key.Space, key.ID, err)
	}
	return nil
}

// listPage is how many records one read asks for, unless the range says.
const listPage = 100

// each calls visit with the records of a range, in order, until it returns false.
func each[T any](ctx context.Context, db *recordDB, r store.Range, visit func(id string, value T) (bool, error)) error {
	r.Limit = cmp.Or(r.Limit, listPage)
	for {
		page, err := db.store.List(ctx, r)
		if err != nil {
			return fmt.Errorf("list %s: %w", r.Space, err)
		}
		for _, record := range page {
			value, err := decode[T](ctx, db, record)
			if err != nil {
				return err
			}
			if more, err := visit(record.ID, value); err != nil || !more {
				return err
			}
			r.After = record.ID
		}
		if len(page) < r.Limit {
			return nil
		}
	}
}

// under returns the range of the records whose ids start with a key's.
func under(prefix store.Key) store.Range { return store.Range{Space: prefix.Space, Prefix: prefix.ID} }
