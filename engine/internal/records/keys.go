package records

import (
	"fmt"
	"strings"

	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/internal/store"
)

// GenerationBlob starts with a mark that no tenant's name, and so no session's blob, can.
func GenerationBlob(name, id string) string { return "!agents/" + name + "/" + id }

// DeltaKey names a delta of the attempt that the event numbered attempt began.
// With n 0, it is a prefix of them all.
func DeltaKey(name journal.Name, attempt uint64, n int) store.Key {
	id := fmt.Sprintf("delta/%d/", attempt)
	if n > 0 {
		id += fmt.Sprintf("%06d", n)
	}
	return ClaimKey(name, id)
}

// DropsDeltas reports whether a key is that of the chore that ends an attempt's deltas.
func DropsDeltas(key store.Key) bool { return strings.HasPrefix(key.ID, "chore/delta/") }

// Every record of the engine is named here. No id holds a slash, so no tenant's
// space can be spelt by another.

func AgentKey(name string) store.Key   { return store.Key{Space: "agents", ID: name} }
func HistoryKey(name string) store.Key { return store.Key{Space: "generations", ID: name} }

// SessionKey keeps children apart, so that listing roots does not read them.
func SessionKey(tenant, id string) store.Key {
	if kernel.ChildID.MatchString(id) {
		return store.Key{Space: "children/" + tenant, ID: id}
	}
	return store.Key{Space: "sessions/" + tenant, ID: id}
}

func ApprovalKey(tenant, id string) store.Key { return store.Key{Space: "approvals/" + tenant, ID: id} }
func PendingKey(tenant, id string) store.Key  { return store.Key{Space: "pending/" + tenant, ID: id} }

// MemoryKey hashes the owner, since a project's name may be any text.
func MemoryKey(tenant, scope, owner string) store.Key {
	return store.Key{Space: "memory/" + tenant, ID: scope + "/" + ident.Derive(owner)}
}

// ScheduleKey is in the tenant's space, so that all its schedules can be listed.
func ScheduleKey(n journal.Name, name string) store.Key {
	return store.Key{Space: "schedules/" + n.Tenant, ID: n.Incarnation + ":" + name}
}

// These are in a journal's own space, and are purged with it.
func ClaimKey(n journal.Name, input string) store.Key  { return store.Key{Space: n.String(), ID: input} }
func TimerKey(n journal.Name, id string) store.Key     { return ClaimKey(n, "chore/"+id) }
func ChildKey(n journal.Name, id string) store.Key     { return ClaimKey(n, "child/"+id) }
func RequestKey(n journal.Name, call string) store.Key { return ClaimKey(n, "request/"+call) }

// A session's other branches are listed in the space of its main one: as
// branches, and once they are erased, as closed.
func BranchKey(n journal.Name) store.Key { return ClaimKey(MainOf(n), "branch/"+n.Branch) }
func ClosedKey(n journal.Name) store.Key { return ClaimKey(MainOf(n), "closed/"+n.Branch) }

// So are its files, and the notes by which a service knows a repeated call.
func FileKey(n journal.Name, path string) store.Key { return ClaimKey(MainOf(n), "file/"+path) }
func NoteKey(n journal.Name, id string) store.Key   { return ClaimKey(MainOf(n), "note/"+id) }
func FileBlob(n journal.Name, generation string) string {
	return MainOf(n).String() + "/files/" + generation
}

func MainOf(n journal.Name) journal.Name {
	n.Branch = journal.Main
	return n
}

var SigningKey = store.Key{Space: "deployment", ID: "callback-key"}

func RejectionKey(id string) store.Key { return store.Key{Space: "rejections", ID: id} }

// A purge outlives the journal that it removes.
func PurgeKey(n journal.Name) store.Key { return store.Key{Space: "purges", ID: n.String()} }

func TurnInput(id string) string { return "turn/" + id }
