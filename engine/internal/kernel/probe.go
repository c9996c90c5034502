package kernel

import (
	"cmp"
	"slices"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/ledger"
	"github.com/tarry-run/tarry/engine/model"
)

// maxProbes is how many probes narrow down one refusal. What they have not reached
// is left for the next.
const maxProbes = 48

// piece is the least that can be taken out of a request: a revision of a block, one
// part of a user's message, a reply of the model's, or a result.
type piece struct {
	block *ledger.Event
	item  ledger.Item
	part  int
	// unanswered means that it came after the model's last reply.
	unanswered bool
}

// pieces takes the step's request apart.
func (k *kernel) pieces() (pieces []piece) {
	for _, event := range k.Window.Ledger.Events {
		pieces = append(pieces, piece{block: &event})
	}
	items := k.Turn.Request.View.Of(k.Window.Items)
	answered := len(items)
	for answered > 0 && items[answered-1].Message.Role != model.Assistant {
		answered--
	}
	for i, item := range items {
		parts := 1
		if item.Message.Role == model.User {
			parts = len(item.Message.Parts)
		}
		for part := range parts {
			pieces = append(pieces, piece{item: item, part: part, unanswered: i >= answered})
		}
	}
	return pieces
}

// probe is a request that holds only the pieces from one index up to another. With
// stubbed it holds what would be left if they were taken out.
type probe struct {
	from, to int
	stubbed  bool
}

func (p probe) size() int { return p.to - p.from }

// finding is what an experiment showed. If it is zero, nothing is wrong with the request.
type finding struct {
	// outside means that the refusal is not for anything that could be taken out.
	outside bool
	// guilty pieces are refused even alone.
	guilty []piece
	// tooLong is refused although each half of it is taken.
	tooLong *probe
}

// experiment returns the next probe to send, given which have been refused so far,
// or else what they show. It is run from the start for each probe.
//
// First goes one short message, then all the pieces, then the halves of whatever is
// refused. The probes that are taken do not overlap, so together they cost about one
// request. Nothing is blamed until it has been refused twice, with a probe that was
// taken in between, so a provider that refuses everything for a while is not believed.
func experiment(outcomes []bool, pieces []piece) (*probe, finding) {
	x := &trial{outcomes: outcomes, pieces: pieces}
	found := x.run()
	return x.next, found
}

// trial is one run of an experiment, up to the first probe that has no outcome.
type trial struct {
	outcomes []bool
	pieces   []piece
	sent     int
	next     *probe
	suspects []probe
}

func (x *trial) refused(p probe) bool {
	if x.sent < len(x.outcomes) {
		x.sent++
		return x.outcomes[x.sent-1]
	}
	x.next = cmp.Or(x.next, &p)
	return false
}

func (x *trial) run() (found finding) {
	if x.refused(probe{}) {
		return finding{outside: true}
	}
	if all := (probe{to: len(x.pieces)}); x.refused(all) {
		x.narrow(all)
	}
	for _, suspect := range x.suspects {
		control := probe{}
		if suspect.size() == 1 {
			control = probe{suspect.from, suspect.to, true}
		}
		if x.refused(control) {
			return finding{outside: true}
		}
		again := x.refused(suspect)
		switch {
		case again && suspect.size() == 1:
			found.guilty = append(found.guilty, x.pieces[suspect.from])
		case again:
			found.tooLong = &suspect
		}
	}
	return found
}

// narrow finds the smallest refused parts of p, which was refused. It stops at the
// first that is too long, since compaction will change the rest.
func (x *trial) narrow(p probe) (stop bool) {
	if p.size() == 1 {
		x.suspects = append(x.suspects, p)
		return false
	}
	// What the model has not answered yet is the likeliest cause.
	middle := p.from + slices.IndexFunc(x.pieces[p.from:p.to], func(c piece) bool { return c.unanswered })
	if middle <= p.from {
		middle = p.from + p.size()/2
	}
	narrowed := false
	for _, half := range []probe{{from: middle, to: p.to}, {from: p.from, to: middle}} {
		if x.sent >= maxProbes {
			return true
		}
		if !x.refused(half) {
			continue
		}
		narrowed = true
		if x.narrow(half) {
			return true
		}
	}
	if !narrowed {
		x.suspects = append(x.suspects, p)
	}
	return !narrowed
}

// probeRequest has the step's own model, options, instructions and tools. A call and
// its result go together, so one whose piece is not in the probe goes as a stub.
// Signed reasoning is left out, as it is bound to the messages before it.
func (k *kernel) probeRequest(pieces []piece, p probe) model.Request {
	ask := model.Message{Role: model.User, Parts: model.TextParts(notice("This is a test of the connection. Whatever else you are shown, call no tool and reply only: OK"))}
	req := k.requestHead()
	req.Probe, req.Messages = true, []model.Message{ask}
	from, to := p.from, p.to
	for p.size() > 0 && pieces[from].item.Message.Role == model.Tool {
		from--
	}
	for p.size() > 0 && to < len(pieces) && pieces[to].item.Message.Role == model.Tool {
		to++
	}
	for i, c := range pieces[from:to] {
		m := c.item.Message
		m.Native = nil
		switch whole := !p.stubbed && from+i >= p.from && from+i < p.to; {
		case !whole && (c.block != nil || m.Role == model.User):
			continue
		case !whole:
			m = journal.Replaced(m, model.TextParts("[Left out.]"))
		case c.block != nil:
			m = model.Message{Role: model.User, Parts: model.TextParts(c.block.RenderedText)}
		case m.Role == model.User:
			m.Parts = m.Parts[c.part : c.part+1]
		}
		req.Messages = append(req.Messages, m)
	}
	if req.Messages[len(req.Messages)-1].Role == model.Assistant {
		req.Messages = append(req.Messages, ask)
	}
	return req
}
