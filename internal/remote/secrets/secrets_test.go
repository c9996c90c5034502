package secrets_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/remote/secrets"
)

// vault answers the SDK in place of Secrets Manager.
type vault map[string]string

func (v vault) Do(r *http.Request) (*http.Response, error) {
	var in struct{ SecretID string }
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		return nil, err
	}
	w := httptest.NewRecorder()
	value, ok := v[in.SecretID]
	out := map[string]string{"SecretString": value}
	if !ok {
		w.WriteHeader(http.StatusBadRequest)
		out = map[string]string{"__type": "ResourceNotFoundException"}
	}
	err := json.NewEncoder(w).Encode(out)
	return w.Result(), err
}

func TestASecretIsFoundOnceCreatedAndRotatesWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := vault{"KEY": "outside the prefix"}
		m := secrets.NewManager(aws.Config{Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1"), HTTPClient: v}, "shop/")
		if _, err := m.Get(t.Context(), "KEY"); !errors.Is(err, engine.ErrNoSecret) || !strings.Contains(err.Error(), "create-secret --name shop/KEY") {
			t.Fatalf("a missing secret gave %v", err)
		}
		for _, step := range []struct {
			after        time.Duration
			stored, want string
		}{{0, "one\n", "one"}, {time.Second, "two", "one"}, {time.Minute, "two", "two"}} {
			time.Sleep(step.after)
			v["shop/KEY"] = step.stored
			if got, err := m.Get(t.Context(), "KEY"); got != step.want || err != nil {
				t.Fatalf("%+v: got %q, %v", step, got, err)
			}
		}
	})
}

func TestALocalSecretIsAnEnvironmentVariable(t *testing.T) {
	t.Setenv("SHOP_KEY", "")
	if _, err := secrets.FromEnv(t.Context(), "SHOP_KEY"); !errors.Is(err, engine.ErrNoSecret) || !strings.Contains(err.Error(), "variable SHOP_KEY") {
		t.Fatalf("a missing secret gave %v", err)
	}
	t.Setenv("SHOP_KEY", "one\r\n")
	if got, err := secrets.FromEnv(t.Context(), "SHOP_KEY"); got != "one" || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
}
