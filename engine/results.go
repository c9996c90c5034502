package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/tarry-run/tarry/engine/internal/journal"
	"github.com/tarry-run/tarry/engine/internal/kernel"
	"github.com/tarry-run/tarry/engine/tool"
	"github.com/tarry-run/tarry/internal/store"
)

// Supply answers a call to a client tool or to ask_user, made by a session or by
// any of its descendants. The first result wins, and repeating it does no harm.
func (qm *questionManager) Supply(ctx context.Context, c Caller, session string, r ToolResult) error {
	result, err := parseResult(r)
	if err = cmp.Or(CheckID("call_id", r.CallID), err); err != nil {
		return err
	}
	s, err := qm.sessions.session(ctx, c, session)
	if err != nil {
		return err
	}
	root := trunk(s.Root(journal.Main).Journal)
	row, version, err := get[questionRow](ctx, qm.db, requestKey(root, r.CallID))
	if err != nil || version == store.Absent || row.Question.Kind == journal.KindCallback {
		return cmp.Or(err, errNoCall(r.CallID))
	}
	q, err := qm.settle(ctx, row, func(d *journal.Draft, q *journal.Question) error {
		rules, err := qm.catalog.rules(ctx, d.State)
		if err == nil {
			kernel.Supply(d, rules, q.Call, result, c.Key)
		}
		return err
	})
	switch {
	case errors.Is(err, errGone):
		return errNoCall(r.CallID)
	case err != nil:
		return err
	case q.Answer.Digest != kernel.ResultDigest(result):
		return refuse(Conflict, "already_answered", "call %s was already %s", r.CallID, q.Status())
	}
	return nil
}

// parseResult takes a string as it is, and any other value as its JSON.
func parseResult(r ToolResult) (tool.Result, error) {
	result := tool.Result{IsError: r.IsError}
	if !given(r.Content) {
		return result, invalid("content", "is required")
	}
	if json.Unmarshal(r.Content, &result.Content) != nil {
		var compact bytes.Buffer // so that a repeat is known however it is laid out
		if json.Compact(&compact, r.Content) != nil {
			return result, invalid("content", "is not valid JSON")
		}
		result.Content = compact.String()
	}
	return result, checkText("content", result.Content, tool.MaxResult)
}

func errNoCall(id string) error {
	return refuse(NotFound, "call_not_found", "call_id: no call %q is waiting for a result; the turn's waiting_on lists those that are", id)
}
