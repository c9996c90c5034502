// Package secrets finds the secrets that agents name: in the environment on a
// laptop, and in Secrets Manager on AWS. Both forms drop surrounding white
// space, since a value that came from a file often ends in a newline.
package secrets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager/types"

	"github.com/tarry-run/tarry/engine"
)

// FromEnv returns the environment variable called name.
func FromEnv(_ context.Context, name string) (string, error) {
	value := strings.TrimSpace(os.Getenv(name))
	if value == "" {
		return "", fmt.Errorf("%w: set the environment variable %s, and start Tarry again", engine.ErrNoSecret, name)
	}
	return value, nil
}

// cacheTime is how long a rotated secret's old value may still be used.
const cacheTime = time.Minute

// Manager reads Secrets Manager. It is safe for concurrent use.
type Manager struct {
	client *secretsmanager.Client
	prefix string

	mu    sync.Mutex
	cache map[string]cached
}

type cached struct {
	value string
	until time.Time
}

// NewManager returns a Manager that puts prefix before every name.
func NewManager(cfg aws.Config, prefix string) *Manager {
	return &Manager{client: secretsmanager.NewFromConfig(cfg), prefix: prefix, cache: map[string]cached{}}
}

// Get returns a secret's text. A missing secret is not remembered, so one that
// has just been created is found at once.
func (m *Manager) Get(ctx context.Context, name string) (string, error) {
	m.mu.Lock()
	hit := m.cache[name]
	m.mu.Unlock()
	if time.Now().Before(hit.until) {
		return hit.value, nil
	}

	id := m.prefix + name
	out, err := m.client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &id})
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		return "", fmt.Errorf("%w: create it with: aws secretsmanager create-secret --name %s --secret-string VALUE", engine.ErrNoSecret, id)
	}
	if _, deleted := errors.AsType[*types.InvalidRequestException](err); deleted {
		return "", fmt.Errorf("%w: if it is marked for deletion, undo that with: aws secretsmanager restore-secret --secret-id %s", engine.ErrNoSecret, id)
	}
	if err != nil {
		return "", fmt.Errorf("read the secret %s: %w", id, err)
	}
	value := strings.TrimSpace(aws.ToString(out.SecretString))
	if value == "" {
		return "", fmt.Errorf("%w: it holds no text; set it with: aws secretsmanager put-secret-value --secret-id %s --secret-string VALUE", engine.ErrNoSecret, id)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.cache[name] = cached{value, time.Now().Add(cacheTime)}
	return value, nil
}
