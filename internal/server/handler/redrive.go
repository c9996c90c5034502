package handler

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tarry-run/tarry/internal/queue"
)

// redriveLease hides a letter while a redrive looks at those behind it. After a
// kill it is how long the letters stay hidden.
const redriveLease = time.Minute

// Action is what becomes of a dead letter.
type Action string

// The Actions.
const (
	Keep     Action = "dead"
	SendBack Action = "sent back"
	Discard  Action = "discarded"
)

// Letter is a dead letter that a redrive came to.
type Letter struct {
	// ID is the one that the message first had.
	ID    string `json:"id"`
	Queue string `json:"queue"`
	Group string `json:"group,omitempty"`
	// Code and Reason are empty if SQS gave up on the message.
	Code    string `json:"code"`
	Reason  string `json:"reason"`
	Body    string `json:"body"`
	Outcome Action `json:"outcome"`
	// Problem says why the letter could not be sent back.
	Problem string `json:"problem,omitempty"`
}

// Redrive goes once through the dead letters of the turns and approvals queues.
// Dead wakes are the sweep's.
//
// A letter is deleted only after it has been sent. A crash in between sends it
// twice, under its first id both times, so it still makes one turn.
type Redrive struct {
	Action Action
	// IDs chooses letters. None means all.
	IDs []string
	// Wait is how long a queue must yield nothing to count as empty.
	Wait time.Duration
}

// Run returns the letters that it came to, even with an error.
func (r Redrive) Run(ctx context.Context, queues queue.Set) ([]Letter, error) {
	letters := []Letter{}
	for _, p := range []*pass{
		{name: "turns", dead: queues.TurnsDead, source: queues.Turns},
		{name: "approvals", dead: queues.ApprovalsDead, source: queues.Approvals},
	} {
		p.Redrive, p.mark, p.held, p.blocked = r, rand.Text(), map[string]string{}, map[string]bool{}
		err := errors.Join(p.drain(ctx), p.release(context.WithoutCancel(ctx)))
		if letters = append(letters, p.letters...); err != nil {
			return letters, fmt.Errorf("dead letters of the %s queue: %w", p.name, err)
		}
	}
	return letters, nil
}

// pass is a Redrive of one queue.
type pass struct {
	Redrive
	name         string
	dead, source queue.Queue
	// mark goes on what this pass sends, to know a letter that has died again.
	mark string

	letters []Letter
	// held has the receipt of each letter that is leased and not deleted.
	held map[string]string
	// blocked has the groups in which a letter could not be sent.
	blocked map[string]bool
}

func (p *pass) drain(ctx context.Context) error {
	// An interrupt takes effect between requests, so no lease is left unknown.
	whole := context.WithoutCancel(ctx)
	// In a long pass leases end, and held letters come round again.
	for repeats := 0; repeats <= len(p.held) && ctx.Err() == nil; {
		batch, err := p.dead.Receive(whole, queue.MaxBatch, redriveLease, p.Wait)
		if err != nil || len(batch) == 0 {
			return err
		}
		var fresh []queue.Delivery
		for _, d := range batch {
			if _, again := p.held[d.ID]; again {
				repeats++
			} else {
				fresh, repeats = append(fresh, d), 0
			}
			p.held[d.ID] = d.Receipt
		}
		for _, d := range fresh {
			if ctx.Err() != nil {
				break
			}
			if err := p.take(whole, d); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (p *pass) take(ctx context.Context, d queue.Delivery) error {
	if d.Attributes[redriveAttribute] == p.mark || len(p.IDs) > 0 && !slices.Contains(p.IDs, originalID(d)) {
		return nil
	}
	letter := Letter{
		ID: originalID(d), Queue: p.name, Group: d.Group, Body: d.Body, Outcome: Keep,
		Code: d.Attributes[codeAttribute], Reason: d.Attributes[reasonAttribute],
	}
	defer func() { p.letters = append(p.letters, letter) }()
	switch m, fits := p.message(d); {
	case p.Action == Keep:
		return nil
	case p.Action == Discard:
	case p.blocked[d.Group]:
		letter.Problem = "it would overtake an earlier letter of its group"
		return nil
	case !fits:
		letter.Problem = "its body leaves no room for the id that keeps it from being applied twice"
		p.blocked[d.Group] = d.Group != ""
		return nil
	default:
		if err := p.source.Send(ctx, m); err != nil {
			return err
		}
		letter.Outcome = SendBack
	}
	if err := p.dead.Delete(ctx, d.Receipt); err != nil {
		return err
	}
	letter.Outcome = p.Action
	delete(p.held, d.ID)
	return nil
}

// message is a letter as it goes back: with its first id, and without its reason.
func (p *pass) message(d queue.Delivery) (m queue.Message, fits bool) {
	m = queue.Message{Body: d.Body, Group: d.Group, Attributes: map[string]string{idAttribute: originalID(d), redriveAttribute: p.mark}}
	fits = m.Check(false) == nil
	for _, name := range slices.Sorted(maps.Keys(d.Attributes)) {
		if name != codeAttribute && name != reasonAttribute {
			attach(m, name, d.Attributes[name])
		}
	}
	return m, fits
}

// release makes the letters that stay visible again.
func (p *pass) release(ctx context.Context) error {
	for _, receipt := range p.held {
		if err := p.dead.Extend(ctx, receipt, 0); err != nil && !errors.Is(err, queue.ErrExpired) {
			return err
		}
	}
	return nil
}
