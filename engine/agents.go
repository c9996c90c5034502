package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/internal/js/pack"
	"github.com/tarry-run/tarry/internal/store"
)

const (
	// maxHistory is how many generations of an agent are listed. An older one
	// can still be restored by its id.
	maxHistory     = 200
	maxDescription = 300
)

// pushed is a generation as the records have it.
type pushed struct {
	ID          string    `json:"id"`
	Description string    `json:"description,omitempty"`
	At          time.Time `json:"at"`
}

func (p pushed) view(name, current string) Generation {
	return Generation{Agent: name, ID: p.ID, Description: p.Description, Current: p.ID == current, PushedAt: p.At}
}

// generationBlob starts with a mark that no tenant's name, and so no session's blob, can.
func generationBlob(name, id string) string { return "!agents/" + name + "/" + id }

// Push checks an agent's files and makes them its current generation. Turns
// that have started keep the one that they started with.
func (e *Engine) Push(ctx context.Context, name string, files agent.Files) (Generation, error) {
	a, err := agent.Load(name, files)
	if err != nil {
		return Generation{}, errAgent(err)
	}
	head, _, err := get[pushed](ctx, e, agentKey(name))
	if err != nil || head.ID == a.Generation {
		return head.view(name, head.ID), err
	}
	health, err := e.examine(ctx, a)
	if err != nil {
		return Generation{}, err
	}
	data, _, err := codec.Encode(stored{files, health})
	if err == nil {
		err = e.store.PutBlob(ctx, generationBlob(name, a.Generation), data)
	}
	if err != nil {
		return Generation{}, fmt.Errorf("store agent %s: %w", name, err)
	}
	return e.promote(ctx, a, true)
}

// stored is a generation's blob. It keeps what the packages export, so that only
// a push and a worker run their code.
type stored struct {
	Files  agent.Files            `json:"files"`
	Health map[string]pack.Health `json:"health,omitempty"`
}

// Check makes the checks of Push, and stores nothing. It needs only Config.Packages.
func (e *Engine) Check(ctx context.Context, name string, files agent.Files) (Generation, error) {
	a, err := agent.Load(name, files)
	if err != nil {
		return Generation{}, errAgent(err)
	}
	_, err = e.examine(ctx, a)
	return Generation{Agent: name, ID: a.Generation, Description: a.Description}, err
}

// examine runs the health check of each package.
func (e *Engine) examine(ctx context.Context, a *agent.Agent) (map[string]pack.Health, error) {
	health := map[string]pack.Health{}
	for _, p := range a.Packages {
		if e.packages == nil {
			return nil, errAgent(errNoIsolate)
		}
		var err error
		if health[p.ID], err = e.packages.Health(ctx, p); err != nil {
			return nil, cmp.Or(ctx.Err(), errAgent(fmt.Errorf("%s: %w", a.Name, err)))
		}
	}
	if _, err := a.Equip(health); err != nil {
		return nil, errAgent(err)
	}
	return health, nil
}

func errAgent(cause error) error { return refuse(Invalid, "invalid_agent", "%v", cause) }

// promote makes a stored generation current. A push puts it at the head of the
// history, with the one that it replaces next, where a revert will find it.
func (e *Engine) promote(ctx context.Context, a *agent.Agent, push bool) (Generation, error) {
	p := pushed{ID: a.Generation, Description: fmt.Sprintf("%.*s", maxDescription, a.Description), At: time.Now().UTC().Truncate(time.Millisecond)}
	current, _, err := get[pushed](ctx, e, agentKey(a.Name))
	if err != nil {
		return Generation{}, err
	}
	for listed := false; !listed; {
		history, version, err := get[[]pushed](ctx, e, historyKey(a.Name))
		if err != nil {
			return Generation{}, err
		}
		if i := indexOf(history, p.ID); i >= 0 && (!push || p.ID == current.ID) {
			p = history[i]
			break
		}
		head := []pushed{p}
		if current.ID != "" && current.ID != p.ID {
			head = append(head, current)
		}
		history = slices.Concat(head, slices.DeleteFunc(history, func(old pushed) bool { return indexOf(head, old.ID) >= 0 }))
		if listed, err = e.put(ctx, write{key: historyKey(a.Name), value: history[:min(len(history), maxHistory)]}, version); err != nil {
			return Generation{}, err
		}
	}
	_, err = e.put(ctx, write{key: agentKey(a.Name), value: p}, store.Any)
	return p.view(a.Name, p.ID), err
}

func indexOf(history []pushed, id string) int {
	return slices.IndexFunc(history, func(p pushed) bool { return p.ID == id })
}

// Revert makes an earlier generation current: with no id, the one that the
// current one replaced.
func (e *Engine) Revert(ctx context.Context, name, id string) (Generation, error) {
	head, history, err := e.history(ctx, name)
	if err != nil {
		return Generation{}, err
	}
	if id == "" {
		i := indexOf(history, head.ID)
		if i+1 == len(history) {
			return Generation{}, refuse(Conflict, "no_earlier_generation", "agent %q has no generation before %s", name, head.ID)
		}
		id = history[i+1].ID
	}
	if err := CheckID("generation", id); err != nil {
		return Generation{}, err
	}
	if _, err := e.store.GetBlob(ctx, generationBlob(name, id)); errors.Is(err, store.ErrNotFound) {
		return Generation{}, refuse(NotFound, "generation_not_found", "agent %q has no generation %q", name, id)
	}
	a, err := e.generation(ctx, name, id)
	if err != nil {
		return Generation{}, err
	}
	return e.promote(ctx, a, false)
}

// Agent returns an agent's current generation and its files.
func (e *Engine) Agent(ctx context.Context, name string) (Generation, agent.Files, error) {
	head, err := e.head(ctx, name)
	if err != nil {
		return Generation{}, nil, err
	}
	g, err := e.stored(ctx, name, head.ID)
	return head.view(name, head.ID), g.Files, err
}

// Agents lists the current generation of each agent, by name.
func (e *Engine) Agents(ctx context.Context, p Page) (List[Generation], error) {
	page, err := newPager[Generation](p)
	if err != nil {
		return List[Generation]{}, err
	}
	err = each(ctx, e, page.records(agentKey("").Space, "", p.After), func(name string, head pushed) (bool, error) {
		return page.add(head.view(name, head.ID), name), nil
	})
	return page.List, err
}

// Generations lists an agent's generations, newest first.
func (e *Engine) Generations(ctx context.Context, name string, p Page) (List[Generation], error) {
	page, pageErr := newPager[Generation](p)
	head, history, err := e.history(ctx, name)
	if err = cmp.Or(pageErr, err); err != nil {
		return List[Generation]{}, err
	}
	after := indexOf(history, p.After)
	if after < 0 && p.After != "" {
		return List[Generation]{}, errCursor(p)
	}
	for _, g := range history[after+1:] {
		if !page.add(g.view(name, head.ID), g.ID) {
			break
		}
	}
	return page.List, nil
}

func (e *Engine) head(ctx context.Context, name string) (pushed, error) {
	if err := CheckID("agent", name); err != nil {
		return pushed{}, err
	}
	head, version, err := get[pushed](ctx, e, agentKey(name))
	if err == nil && version == store.Absent {
		err = refuse(NotFound, "agent_not_found", "agent: there is no agent %q; push it first", name)
	}
	return head, err
}

func (e *Engine) history(ctx context.Context, name string) (head pushed, history []pushed, err error) {
	if head, err = e.head(ctx, name); err == nil {
		history, _, err = get[[]pushed](ctx, e, historyKey(name))
	}
	return head, history, err
}

func (e *Engine) stored(ctx context.Context, name, id string) (g stored, err error) {
	if _, err := codec.Fetch(ctx, e.store, generationBlob(name, id), &g); err != nil {
		return g, fmt.Errorf("read agent %s: %w", name, err)
	}
	return g, nil
}

func (e *Engine) generation(ctx context.Context, name, id string) (*agent.Agent, error) {
	if a, ok := e.generations.Get([2]string{name, id}); ok {
		return a, nil
	}
	g, err := e.stored(ctx, name, id)
	if err != nil {
		return nil, err
	}
	a, err := agent.Open(name, g.Files, g.Health)
	if err != nil {
		return nil, fmt.Errorf("load generation %s: %w", id, err)
	}
	a.Generation = id // a later release may address the same files differently
	e.generations.Add([2]string{name, id}, a)
	return a, nil
}
