package stored

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tarry-run/tarry/internal/server/apikey"
)

// kinds lists all that each release could store.
var kinds = map[string]census{"1": {
	"event": {
		"session_created", "session_deleted", "retained", "turn_queued", "turn_started", "turn_stopping", "turn_ended",
		"step_started", "step_deferred", "step_overflowed", "step_replied", "call_started", "call_finished", "asked",
		"answered", "compacted", "rolled_back", "noted", "tasks_set", "assigned", "recalled", "reported", "call_parked",
		"registered", "settled", "intercepted", "exposed", "steered", "call_screened", "call_supplied", "forked", "merged",
		"absorbed", "starved", "hook_failed", "revised", "prompted", "nested_started", "nested_finished", "charged",
		"pinned", "warned", "effects_done",
	},
	"unsent effect": {"announce", "publish", "assign", "recall", "intercept", "merge", "wake_at", "retain", "erase"},
	// No input can follow a merge or a delete, to take a snapshot of those two.
	"effect in a snapshot": {"announce", "publish", "assign", "recall", "intercept", "wake_at", "retain"},
	"record": {
		"agents", "generations", "sessions", "children", "approvals", "pending", "memory", "schedules", "deployment",
		"rejections", "purges", "apikeys",
		"journal:turn", "journal:merge", "journal:callback", "journal:question", // claims
		"journal:chore", "journal:child", "journal:request", "journal:branch", "journal:closed", "journal:file",
		"journal:note", "journal:delta", "journal:nudged",
	},
	"chore":            {"wake", "announce", "purge", "expire", "webhook", "drop", "fire"},
	"blob":             {"!agents", "snapshots", "values", "files"},
	"form of a commit": {"json", "gzip", "blob"},
	"form of a record": {"json", "gzip", "blob"},
	"queue":            {"turns.fifo", "turns-dead.fifo", "approvals", "approvals-dead", "runs.fifo", "runs-dead.fifo", "notifications"},
	"field of a wake":  {"v", "journal", "due", "returns", "seq"},
	"status of a turn": {"queued", "running", "waiting", "completed", "failed", "cancelled"},
	"wait":             {"approval", "input", "tool_result", "callback", "child", "model", "another turn"},
}}

func TestFixturesHoldEveryKind(t *testing.T) {
	for _, release := range releases(t) {
		for _, kind := range stores {
			t.Run(release+"/"+kind, func(t *testing.T) {
				found := Read[fixture](t, fixturePath(release, kind)).census(t)
				if diff := cmp.Diff(kinds[release], found, cmpopts.SortSlices(func(a, b string) bool { return a < b })); diff != "" {
					t.Errorf("kinds (-listed +stored):\n%s", diff)
				}
			})
		}
	}
}

func TestEveryKindOpensAndFinishes(t *testing.T) {
	for _, release := range releases(t) {
		t.Run(release, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, kind string, newPlace func() Place) {
				f := Read[fixture](t, fixturePath(release, kind))
				w := f.restore(t, newPlace())

				shown := w.show()
				dropAdditions(shown, f.Shown)
				if diff := cmp.Diff(f.Shown, shown); diff != "" {
					t.Errorf("what the API shows (-released +today):\n%s", diff)
				}
				keys := apikey.New(w.store)
				must(keys.Check(t.Context(), f.APIKey))(t)
				if _, err := keys.Check(t.Context(), f.RevokedKey); !errors.Is(err, apikey.ErrInvalid) {
					t.Errorf("checking a revoked key gave %v", err)
				}

				end := w.finish()
				if diff := cmp.Diff(f.Ending, end); diff != "" {
					t.Errorf("how it ends (-released +today):\n%s", diff)
				}
				paid := slices.Sorted(slices.Values(slices.Concat(f.Before.Paid, end.Paid)))
				if diff := cmp.Diff(slices.Compact(slices.Clone(paid)), paid); diff != "" {
					t.Errorf("orders were paid twice:\n%s", diff)
				}
				if diff := cmp.Diff(f.Before.Charged, end.Charged); diff != "" {
					t.Errorf("the key of a repeated charge (-first +second):\n%s", diff)
				}
				for _, journal := range f.contents(t).deleted(t) {
					w.purged(journal)
				}
			})
		})
	}
}
