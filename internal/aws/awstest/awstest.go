// Package awstest gives each test its own table, bucket and queues on the
// LocalStack that localstack/run starts.
package awstest

import (
	"crypto/rand"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/tarry-run/tarry/dynamo"
	"github.com/tarry-run/tarry/internal/aws/awsconfig"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/queue/sqsqueue"
	"github.com/tarry-run/tarry/internal/store"
)

// Stack names one test's resources. They go when LocalStack stops.
type Stack struct {
	Config aws.Config
	// Name is that of the table and of the bucket, and the queues' prefix.
	Name string
}

// New returns a stack in which nothing exists yet. It skips the test outside
// localstack/run, and fails it if an endpoint is not on loopback.
func New(t testing.TB) Stack {
	t.Helper()
	if os.Getenv("TARRY_TEST_LOCALSTACK") != "1" {
		t.Skip("needs LocalStack: run it as `localstack/run go test ...`")
	}
	if err := checkEndpoints(os.Environ()); err != nil {
		t.Fatal(err)
	}
	cfg, err := awsconfig.Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if cfg.BaseEndpoint == nil {
		t.Fatal("AWS_ENDPOINT_URL is unset or ignored, and tests must not reach AWS")
	}
	cfg.Credentials = credentials.NewStaticCredentialsProvider("test", "test", "")
	return Stack{Config: cfg, Name: "test-" + strings.ToLower(rand.Text()[:16])}
}

// Open returns the store and the queues of a new stack.
func Open(t testing.TB) (store.Store, queue.Set) {
	t.Helper()
	s := New(t)
	return s.Store(t), s.Queues(t)
}

// Store opens the stack's store, creating it the first time.
func (s Stack) Store(t testing.TB) store.Store {
	t.Helper()
	db := dynamo.New(s.Config, s.Name, s.Name)
	if err := db.Create(t.Context()); err != nil {
		t.Fatal(err)
	}
	return db
}

// Queues opens the stack's queues, creating them the first time.
func (s Stack) Queues(t testing.TB) queue.Set {
	t.Helper()
	queues, err := sqsqueue.Open(t.Context(), s.Config, s.Name, true)
	if err != nil {
		t.Fatal(err)
	}
	return queues
}

func checkEndpoints(environ []string) error {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_ENDPOINT_URL") && value != "" && !isLoopback(value) {
			return fmt.Errorf("%s is not on loopback, and tests must not leave this machine", name)
		}
	}
	return nil
}

func isLoopback(endpoint string) bool {
	u, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	addr, _ := netip.ParseAddr(u.Hostname())
	return addr.IsLoopback() || u.Hostname() == "localhost"
}
