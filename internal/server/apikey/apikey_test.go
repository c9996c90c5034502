package apikey

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/internal/store"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

func create(t *testing.T, keys *Keys) (string, Key) {
	t.Helper()
	token, key, err := keys.Create(t.Context(), Grant{Tenant: "acme", Scopes: []Scope{Turns}, OnlyAgents: []string{"support"}})
	if err != nil {
		t.Fatal(err)
	}
	return token, key
}

func TestAKeyWorksUntilItIsRevoked(t *testing.T) {
	keys := New(inmem.NewStore())
	token, key := create(t, keys)
	got, err := keys.Check(t.Context(), token)
	if err != nil || got.ID != key.ID || got.Tenant != "acme" || !slices.Equal(got.OnlyAgents, key.OnlyAgents) {
		t.Fatalf("got %+v, %v", got, err)
	}
	first, err := keys.Revoke(t.Context(), token)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := keys.Revoke(t.Context(), key.ID); err != nil || !again.RevokedAt.Equal(first.RevokedAt) {
		t.Errorf("revoking again gave %+v, %v", again, err)
	}
	if _, err := keys.Check(t.Context(), token); !errors.Is(err, ErrInvalid) {
		t.Errorf("a revoked key gave %v", err)
	}
}

func TestOnlyTheWholeTokenPasses(t *testing.T) {
	keys := New(inmem.NewStore())
	token, key := create(t, keys)
	other, otherKey := create(t, keys)
	for _, wrong := range []string{
		"", key.ID, token[:len(token)-1], token + "A",
		strings.Replace(other, otherKey.ID, key.ID, 1), strings.Replace(token, key.ID, "aaaaaaaaaaaa", 1),
	} {
		if _, err := keys.Check(t.Context(), wrong); !errors.Is(err, ErrInvalid) {
			t.Errorf("%q gave %v", wrong, err)
		}
	}
}

func TestTheStoreHoldsNoSecret(t *testing.T) {
	s := inmem.NewStore()
	token, key := create(t, New(s))
	row, err := s.Get(t.Context(), store.Key{Space: space, ID: key.ID})
	if secret := strings.Split(token, "_")[2]; err != nil || strings.Contains(string(row.Data), secret) {
		t.Errorf("the record is %s, %v", row.Data, err)
	}
}

func TestAnUnreadableRecordIsAFailure(t *testing.T) {
	s := inmem.NewStore()
	keys := New(s)
	token, key := create(t, keys)
	for data, want := range map[string]string{`{"format":2}`: "upgrade", `{}`: "damaged", `{`: "damaged"} {
		row := store.Record{Key: store.Key{Space: space, ID: key.ID}, Version: "v", Data: []byte(data)}
		if err := s.Put(t.Context(), row, store.Any); err != nil {
			t.Fatal(err)
		}
		if _, err := keys.Check(t.Context(), token); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", data, err)
		}
	}
}

func TestListCrossesPages(t *testing.T) {
	keys := New(inmem.NewStore())
	for range pageSize + 1 {
		create(t, keys)
	}
	all, err := keys.List(t.Context())
	if err != nil || len(all) != pageSize+1 || !slices.IsSortedFunc(all, func(a, b Key) int { return a.CreatedAt.Compare(b.CreatedAt) }) {
		t.Errorf("got %d keys, %v; want %d, oldest first", len(all), err, pageSize+1)
	}
}

func TestABadGrantNamesItsField(t *testing.T) {
	for want, g := range map[string]Grant{
		"tenant:":              {Tenant: "a/b", Scopes: []Scope{Read}},
		"scopes: a key needs":  {Tenant: "acme"},
		`scopes: "all" is not`: {Tenant: "acme", Scopes: []Scope{"all"}},
		"only-agents:":         {Tenant: "acme", Scopes: []Scope{Read}, OnlyAgents: []string{""}},
	} {
		if _, _, err := New(inmem.NewStore()).Create(t.Context(), g); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
