package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/engine/internal/ident"
	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/store"
)

// notifier sends each notification to the queue, and to its agent's webhook.
type notifier struct {
	db      *recordDB
	catalog *agentCatalog
	queue   queue.Queue
	// webhook posts once. Without it, webhooks are left to a sweep that has it.
	webhook func(ctx context.Context, to agent.HTTP, id string, body []byte) error
	log     *slog.Logger
}

// sendTimeout is how long a notification may hold up its branch.
const sendTimeout = 5 * time.Second

// xmlSafe escapes the two characters that JSON lets through and SQS does not.
var xmlSafe = strings.NewReplacer("\ufffe", `\ufffe`, "\uffff", `\uffff`)

// notify announces the event numbered seq.
func (nf *notifier) notify(ctx context.Context, s *journal.State, seq uint64, n Notification) error {
	n.ID = "ntf_" + ident.Derive(s.Name.String(), formatSeq(seq))
	n.Tenant, n.SessionID, n.Agent, n.Metadata = s.Session.Tenant, s.Session.ID, s.Session.Agent, s.Session.Metadata
	var generation string
	if n.Turn != nil {
		generation = n.Turn.Generation
	}
	return nf.announceOrPark(ctx, n, generation, write{key: choreKey(s.Name, n.ID), owner: s.Name})
}

// announceOrPark sends n to the queue and to its agent's webhook. What does not
// take it is left to the sweep, so that a notification never blocks what it is about.
func (nf *notifier) announceOrPark(ctx context.Context, n Notification, generation string, parked write) error {
	if err := nf.announce(ctx, n); err != nil {
		nf.log.WarnContext(ctx, "a notification is left for the sweep", "id", n.ID, "error", err)
		parked.value, parked.due = chore{Announce: &n}, time.Now()
		if _, err := nf.db.put(ctx, parked, store.Any); err != nil {
			return err
		}
	}
	return nf.hook(ctx, n, generation, parked)
}

// announce sends n to the notifications queue, without its long fields if they
// would not fit.
func (nf *notifier) announce(ctx context.Context, n Notification) error {
	if nf.queue == nil {
		return errors.New("this engine has no Config.Queues.Notifications")
	}
	body, err := encodeNotification(n)
	if err == nil && len(body) > queue.MaxBody-1024 {
		body, err = encodeNotification(abridge(n))
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	m := queue.Message{Body: body, Attributes: map[string]string{"type": n.Type}}
	if err := nf.queue.Send(ctx, m); err != nil {
		return fmt.Errorf("send notification %s: %w", n.ID, err)
	}
	return nil
}

func encodeNotification(n Notification) (string, error) {
	data, err := codec.Marshal(n)
	return xmlSafe.Replace(string(data)), err
}

func abridge(n Notification) Notification {
	n.Abridged = true
	if n.Turn != nil {
		n.Turn = new(*n.Turn)
		n.Turn.Output, n.Turn.OutputJSON = "", nil
		n.Turn.WaitingOn = []Wait{}
	}
	if n.Approval != nil {
		n.Approval = new(*n.Approval)
		n.Approval.Input, n.Approval.EditedInput, n.Approval.Warning, n.Approval.Resource = nil, nil, "", ""
	}
	return n
}

// Reject tells producers that the queued message with this id will never become
// a turn. Any of its fields may be what was wrong with it.
func (sm *sessionManager) Reject(ctx context.Context, tenant, messageID string, ref Ref, req TurnRequest, why *Error) error {
	clip := func(s string) string { return fmt.Sprintf("%.*s", maxID, s) }
	metadata := json.RawMessage("{}")
	if given(req.Metadata) {
		if valid, err := object("metadata", req.Metadata, maxMetadata); err == nil {
			metadata = valid
		}
	}
	n := Notification{
		ID: "ntf_" + ident.Derive("rejected", messageID), Type: "turn.rejected",
		Tenant: clip(tenant), SessionID: clip(ref.Session), Agent: clip(req.Agent), Metadata: metadata,
		Turn: &Turn{
			ID: clip(req.ID), SessionID: clip(ref.Session), Branch: clip(branchName(ref)), Status: string(journal.Failed),
			WaitingOn: []Wait{}, Error: &TurnError{Code: why.Code, Message: why.Message},
		},
	}
	// Only a session's first message need name its agent, whose webhook must hear.
	s, version, err := sm.lookUp(ctx, Caller{Tenant: tenant, User: req.User}, ref.Session)
	if _, refused := errors.AsType[*Error](err); err != nil && !refused {
		return err
	}
	if version != store.Absent && cmp.Or(req.Agent, s.Agent) == s.Agent {
		n.Agent = s.Agent
		if !given(req.Metadata) {
			n.Metadata = s.Metadata
		}
	}
	return sm.notifier.announceOrPark(ctx, n, "", write{key: rejectionKey(n.ID)})
}
