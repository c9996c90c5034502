package journal

import (
	"context"
	"fmt"

	"github.com/tarry-run/tarry/internal/store"
)

// Origin says where a fork's events up to At are kept.
type Origin struct {
	Source Name
	At     uint64
}

// Origin returns where a branch was forked. It is zero for main, and for a
// branch that has no commit yet.
func (j *Journals) Origin(ctx context.Context, n Name) (Origin, error) {
	if n.Branch == Main {
		return Origin{}, nil
	}
	if o, ok := j.origins.Get(n); ok {
		return o, nil
	}
	first, err := j.store.Read(ctx, n.String(), 1, 1)
	if err != nil || len(first) == 0 {
		return Origin{}, err
	}
	c, err := j.decode(ctx, n, first[0])
	if err != nil {
		return Origin{}, err
	}
	forked, ok := c.Events[0].(*Forked)
	if !ok {
		return Origin{}, fmt.Errorf("read %s: it does not begin with a fork", n)
	}
	o := Origin{Source: Name{n.Tenant, n.Incarnation, forked.From}, At: c.Seq - 1}
	j.origins.Add(n, o)
	return o, nil
}

// Fork returns the state that a new branch's first commit builds on: what its
// source had after the event numbered at. That event must exist.
func (j *Journals) Fork(ctx context.Context, source Name, at uint64, branch string) (*State, error) {
	holder, err := j.commitAt(ctx, source, at)
	if err != nil {
		return nil, err
	}
	s, err := j.restore(ctx, source, holder)
	if err != nil {
		return nil, fmt.Errorf("fork %s: %w", source, err)
	}
	for c, err := range j.commits(ctx, source, s.Seq+1, at, loadPage) {
		if err == nil {
			err = s.fold(c)
		}
		if err != nil {
			return nil, fmt.Errorf("fork %s: %w", source, err)
		}
	}
	if s.Seq != at {
		return nil, fmt.Errorf("fork %s at %d: %w", source, at, store.ErrNotFound)
	}
	s.Name.Branch = branch
	return s, nil
}

// through returns c without its events after the one numbered seq.
func (c Commit) through(seq uint64) Commit {
	if n := seq - c.Seq; n < uint64(len(c.Events)) {
		c.Events = c.Events[:n+1]
	}
	return c
}
