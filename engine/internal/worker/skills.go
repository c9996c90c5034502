package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/builtin"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/internal/service"
	"github.com/tarry-run/tarry/engine/internal/view"
	"github.com/tarry-run/tarry/engine/turn"
)

// SkillHost returns the skills that a session has.
type SkillHost func(ctx context.Context) ([]agent.Skill, error)

// SkillFactory chooses the skills of an ordinary child. It is given the names of
// the tools under the child's ceiling, and returns those to keep: any other name
// is ignored. A nil host leaves the child its agent's own skills.
//
// It is called by each worker that takes up the turn, if the child has
// skills_list or skills_read. If it fails, so does the turn.
type SkillFactory func(ctx context.Context, a Authority, session turn.Manifest, tools []string) (SkillHost, []string, error)

// skills is a worker's way to one turn's skills.
type skills struct {
	turn      string
	authority Authority
	revoke    context.CancelFunc
	host      SkillHost
	hidden    []string
}

// openSkills returns the running turn's skills, which a child reaches only
// through an authority. It runs on the worker's own goroutine.
func (w *worker) openSkills(ctx context.Context, a *agent.Agent, ceiling []string) (*skills, error) {
	s, id := w.state.Session, w.state.Turn.ID
	if w.skills != nil && w.skills.turn == id {
		return w.skills, nil
	}
	w.closeSkills()
	ctx, revoke := context.WithCancel(ctx)
	k := &skills{turn: id, revoke: revoke, host: func(context.Context) ([]agent.Skill, error) { return a.Skills, nil }}
	if !s.IsRoot() {
		run := &authority{db: w.DB, journals: w.Journals, log: w.log, session: s, name: w.name, turn: id, activation: w.fence.activation, done: ctx.Done()}
		k.authority = Authority{run}
		if err := w.runFactory(ctx, k, ceiling); err != nil {
			revoke()
			return nil, err
		}
		run.reader.Store(slices.Contains(ceiling, builtin.SkillsRead.Name) && !slices.Contains(k.hidden, builtin.SkillsRead.Name))
	}
	w.skills = k
	return k, nil
}

func (w *worker) runFactory(ctx context.Context, k *skills, ceiling []string) error {
	if w.Factory == nil {
		return nil
	}
	type product struct {
		host SkillHost
		kept []string
	}
	session := view.Manifest(w.state.Session)
	made, err := runGuarded(ctx, w, extensionTimeout, func(ctx context.Context) (p product, err error) {
		p.host, p.kept, err = w.Factory(ctx, k.authority, session, slices.Clone(ceiling))
		return p, err
	})
	if made.host != nil {
		k.host = made.host
	}
	k.hidden = slices.DeleteFunc(slices.Clone(ceiling), func(name string) bool { return slices.Contains(made.kept, name) })
	return err
}

func (w *worker) closeSkills() {
	if w.skills != nil {
		w.skills.revoke()
		w.skills = nil
	}
}

// list asks the host, if the authority still holds.
func (k *skills) list(ctx context.Context) ([]agent.Skill, error) {
	if k.authority.run != nil {
		if _, err := k.authority.Session(ctx); errors.Is(err, ErrNoAuthority) {
			return nil, err
		} else if err != nil {
			return nil, service.HideStoreError(ctx, k.authority.run.log, err)
		}
	}
	return k.host(ctx)
}

// call answers skills_list or skills_read. Files are looked up in a map, so no
// path can lead outside a skill.
func (k *skills) call(ctx context.Context, a *kernel.ToolRun, args builtin.SkillsArgs) (string, error) {
	all, err := k.list(ctx)
	if err != nil {
		return "", err
	}
	var text string
	i := slices.IndexFunc(all, func(s agent.Skill) bool { return strings.EqualFold(s.Name, args.Skill) })
	switch listing := a.Tool.Name == builtin.SkillsList.Name; {
	case listing && args.Skill == "":
		text = cmp.Or(strings.Join(kernel.SkillLines(all), "\n"), "You have no skills.")
	case i < 0:
		return "", fmt.Errorf("there is no skill named %.80q", args.Skill)
	case listing:
		text = strings.Join(slices.Sorted(maps.Keys(all[i].Files)), "\n")
	default:
		var ok bool
		if text, ok = all[i].Files[path.Clean(cmp.Or(args.Path, "SKILL.md"))]; !ok {
			return "", errors.New("the skill has no such file; skills_list shows those that it has")
		}
	}
	return builtin.Page(text, int(args.Offset), a.Limit, builtin.Again)
}
