package sim

import (
	"encoding/json"
	"slices"
)

// lineage is a life's place in its tree, as its parent's events tell it.
type lineage struct {
	parent *life
	// born is the call that spawned it.
	born order
	// tasks has what each of its turns was asked to do.
	tasks map[string]string
}

// order holds the arguments of a call about a child.
type order struct {
	Agent, Task, ID, Message string
	Tools                    []string
	ReadOnly                 bool `json:"read_only"`
}

// orders returns the started calls of one tool, by their id.
func (w *world) orders(l *life, tool string) map[string]order {
	orders := map[string]order{}
	for _, e := range l.events {
		if e.Type == "call.started" && e.Call.Name == tool {
			var o order
			w.must(json.Unmarshal(e.Call.Input, &o))
			orders[e.Call.ID] = o
		}
	}
	return orders
}

func (w *world) linkLives(h *history) {
	for _, l := range h.lives {
		spawns, messages := w.orders(l, spawnAgent), w.orders(l, messageAgent)
		for _, e := range l.delegated {
			child := h.child(e.Turn.SessionID)
			if child == nil {
				w.failf("P4", "%s spawned %s, which never came to be", l.name, e.Turn.SessionID)
				return
			}
			if e.Type != "child.started" {
				continue
			}
			if o, ok := spawns[e.Turn.ID]; ok {
				child.lineage = lineage{l, o, map[string]string{e.Turn.ID: o.Task}}
			} else {
				child.tasks[e.Turn.ID] = messages[e.Turn.ID].Message
			}
		}
	}
}

func (h *history) child(id string) *life {
	if i := slices.IndexFunc(h.lives, func(l *life) bool { return l.id == id }); i >= 0 {
		return h.lives[i]
	}
	return nil
}

// descent returns l and its ancestors, without the root.
func (l *life) descent() (children []*life) {
	for ; l.parent != nil; l = l.parent {
		children = append(children, l)
	}
	return children
}

func (l *life) root() *life {
	for l.parent != nil {
		l = l.parent
	}
	return l
}

// under reports whether l or one of its ancestors is this sub-agent.
func (l *life) under(agent string) bool {
	return slices.ContainsFunc(l.descent(), func(a *life) bool { return a.born.Agent == agent })
}

func (l *life) input(turn string) string {
	if l.parent != nil {
		return l.tasks[turn]
	}
	return l.name + "/" + turn
}
