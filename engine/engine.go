// Package engine takes inputs into a branch's journal,
// runs turns from it, and reads it back. It holds every rule, and knows nothing
// of AWS, SQL or HTTP.
//
// A program of your own needs only the With functions, whose options it gives
// to runner.Main and cli.Main. The rest serves Tarry's handlers: an Engine takes
// a store and queues, whose interfaces are internal.
//
// An input travels through deliver.go, a wake through run.go, and what a
// worker does next is decided in internal/kernel.
package engine

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/scripted"
	"github.com/tarry-run/tarry/engine/model"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/engine/turn"
	"github.com/tarry-run/tarry/internal/js/pack"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/store"
)

// Engine serves one deployment. It keeps nothing that matters in memory, so
// any number of them may share a store, and it is safe for concurrent use.
type Engine struct {
	store       store.Store
	journals    *journal.Journals
	queues      queue.Set
	secret      func(ctx context.Context, name string) (string, error)
	remote      func(ctx context.Context, t *agent.Tool, call tool.Call) (tool.Result, error)
	fetch       func(ctx context.Context, to agent.HTTP, req FetchRequest) (FetchResponse, error)
	listTools   func(ctx context.Context, server agent.MCPServer) ([]agent.MCPTool, error)
	webhook     func(ctx context.Context, to agent.HTTP, id string, body []byte) error
	publicURL   string
	callbackKey atomic.Pointer[[]byte]
	log         *slog.Logger
	packages    pack.Runtime
	bucket      string

	providers  map[string]model.Provider
	tools      map[string]tool.Tool
	factory    SkillFactory
	middleware []turn.Middleware
	guards     []turn.Guard
	sources    []turn.Source
	// generations is a cache of agents, by name and generation.
	generations *lru.Cache[[2]string, *agent.Agent]
}

// Config connects an Engine to the outside. Only an Engine that runs turns
// needs Secret, Remote and Fetch.
type Config struct {
	Store  store.Store
	Queues queue.Set
	// Secret returns the value of a secret that agent.yaml names, or an error
	// that wraps ErrNoSecret if there is none.
	Secret func(ctx context.Context, name string) (string, error)
	// Remote runs a tool that is not Go code.
	Remote func(ctx context.Context, t *agent.Tool, call tool.Call) (tool.Result, error)
	// Fetch sends a package's request over a connection. A package reads its
	// response and its error, so neither may hold the credential.
	Fetch func(ctx context.Context, to agent.HTTP, req FetchRequest) (FetchResponse, error)
	// ListTools asks an MCP server for its tools, which Remote then runs.
	ListTools func(ctx context.Context, server agent.MCPServer) ([]agent.MCPTool, error)
	// Webhook posts a notification once. Without it they are left to a sweep that has it.
	Webhook func(ctx context.Context, to agent.HTTP, id string, body []byte) error
	// PublicURL is where tools reach the API. Without it, none can answer later.
	PublicURL string
	// Packages runs JavaScript packages, for a push and for a turn.
	Packages pack.Runtime
	// Bucket is the name that s3:// addresses give the store's blobs, if any.
	Bucket string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Option extends an Engine.
type Option func(*Engine)

// WithTool supplies the code of a tool that agents declare with "go: true".
func WithTool(t tool.Tool) Option {
	return func(e *Engine) { e.tools[t.Name] = t }
}

// WithProvider makes p available to agents as model.provider name. A later
// option replaces an earlier one of the same name.
func WithProvider(name string, p model.Provider) Option {
	return func(e *Engine) { e.providers[name] = p }
}

// WithContext adds a source of context blocks for every agent.
func WithContext(source turn.Source) Option {
	return func(e *Engine) { e.sources = append(e.sources, source) }
}

// WithMiddleware adds m to the end of the chain around every turn.
func WithMiddleware(m turn.Middleware) Option {
	return func(e *Engine) {
		m.Name = cmp.Or(m.Name, "middleware")
		e.middleware = append(e.middleware, m)
	}
}

// WithGuard has g see every call.
func WithGuard(g turn.Guard) Option {
	return func(e *Engine) { e.guards = append(e.guards, g) }
}

// WithSkillFactory has f choose the skills of child sessions.
func WithSkillFactory(f SkillFactory) Option {
	return func(e *Engine) { e.factory = f }
}

const cachedGenerations = 128

// New returns an Engine. The scripted provider is built in.
func New(c Config, opts ...Option) *Engine {
	e := &Engine{
		store:     c.Store,
		queues:    c.Queues,
		secret:    c.Secret,
		remote:    c.Remote,
		fetch:     c.Fetch,
		log:       c.Logger,
		bucket:    c.Bucket,
		listTools: c.ListTools,
		webhook:   c.Webhook,
		publicURL: c.PublicURL,
		packages:  c.Packages,
		providers: map[string]model.Provider{"scripted": scripted.Provider()},
		tools:     map[string]tool.Tool{},
	}
	e.generations, _ = lru.New[[2]string, *agent.Agent](cachedGenerations) // fails only for a size below 1
	if e.log == nil {
		e.log = slog.Default()
	}
	e.journals = journal.New(c.Store, observer{e.log}.observe)
	for _, opt := range opts {
		opt(e)
	}
	return e
}
