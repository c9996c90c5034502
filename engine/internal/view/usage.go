package view

import (
	"context"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/model"
)

// WholeTurn is EndedTurn, with the usage of descendants that the turn ended without
// hearing from. Only their own journals have that, and it may still be growing. Any
// other turn costs no read.
func WholeTurn(ctx context.Context, j *journal.Journals, s *journal.State, o *journal.Outcome) (turn api.Turn, err error) {
	turn = EndedTurn(s, o)
	turn.Usage, err = addUsage(ctx, j, o.Usage, o.Unreported)
	return turn, err
}

// addUsage adds what some turns and their descendants have spent so far.
func addUsage(ctx context.Context, j *journal.Journals, sum model.Usage, turns []journal.ChildTurn) (model.Usage, error) {
	for _, t := range turns {
		usage, below, err := spent(ctx, j, t)
		if err != nil {
			return sum, err
		}
		if sum, err = addUsage(ctx, j, sum.Add(usage), below); err != nil {
			return sum, err
		}
	}
	return sum, nil
}

// spent returns a turn's usage, and the turns below it that this lacks.
func spent(ctx context.Context, j *journal.Journals, t journal.ChildTurn) (usage model.Usage, below []journal.ChildTurn, err error) {
	s, err := j.Load(ctx, t.Journal)
	switch {
	case err != nil:
		return usage, nil, err
	case s.Turn != nil && s.Turn.ID == t.Turn:
		return s.Turn.Usage.Add(model.Usage{Estimated: s.Turn.Request.Open}), s.Turn.Unreported(), nil
	case s.Last != nil && s.Last.Turn == t.Turn:
		return s.Last.Usage, s.Last.Unreported, nil
	}
	o, err := j.Outcome(ctx, t.Journal, 0, t.Turn)
	if o == nil {
		return usage, nil, err
	}
	return o.Usage, o.Unreported, nil
}
