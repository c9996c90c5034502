package stored

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/server/apikey"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

var everything = engine.Page{Limit: 1000}

// reader returns an engine whose wakes go nowhere. A read wakes a branch that is
// neglected, which would hide the loss of a stored wake.
func (w *world) reader() *engine.Engine {
	return newWorld(w.T, w.store, inmem.NewQueues()).engine
}

// walk visits each branch of each session, and of its descendants.
func (w *world) walk(e *engine.Engine, visit func(name string, ref engine.Ref)) {
	var descend func(ref engine.Ref)
	descend = func(ref engine.Ref) {
		visit(ref.Session+"/"+ref.Branch, ref)
		for _, child := range must(e.Children(w.Context(), admin, ref, everything))(w).Data {
			descend(engine.Ref{Session: child.ID, Branch: "main"})
		}
	}
	for _, s := range must(e.Sessions(w.Context(), admin, everything))(w).Data {
		for _, b := range must(e.Branches(w.Context(), admin, s.ID, everything))(w).Data {
			descend(engine.Ref{Session: s.ID, Branch: b.Name})
		}
	}
}

// show returns all that the API shows, as decoded JSON.
func (w *world) show() map[string]any {
	ctx, e := w.Context(), w.reader()
	shown := map[string]any{
		"agents":      must(e.Agents(ctx, everything))(w),
		"generations": must(e.Generations(ctx, "shop", everything))(w),
		"sessions":    must(e.Sessions(ctx, admin, everything))(w),
		"branches":    must(e.Branches(ctx, admin, "merged", everything))(w),
		"approvals":   must(e.Approvals(ctx, admin, engine.ApprovalFilter{}, everything))(w),
		"pending":     must(e.Approvals(ctx, admin, engine.ApprovalFilter{Status: "pending"}, everything))(w),
		"schedules":   must(e.Schedules(ctx, admin, "", everything))(w),
		"bot memory":  must(e.Memory(ctx, admin, "bot", "shop"))(w),
		"user memory": must(e.Memory(ctx, admin, "user", "u1"))(w),
		"keys":        must(apikey.New(w.store).List(ctx))(w),
	}
	w.walk(e, func(name string, ref engine.Ref) {
		shown[name] = map[string]any{
			"session":  must(e.Session(ctx, admin, ref))(w),
			"turns":    must(e.Turns(ctx, admin, ref, everything))(w).Data,
			"messages": must(e.Messages(ctx, admin, ref, everything))(w).Data,
			"events":   must(e.Events(ctx, admin, ref, everything))(w).Data,
			"ledger":   must(e.Ledger(ctx, admin, ref))(w),
		}
	})
	shown["stream"] = map[string]any{"events": w.stream(e, engine.Ref{Session: "streaming"})}

	var decoded map[string]any
	ok(w, json.Unmarshal(must(json.Marshal(shown))(w), &decoded))
	abridge(decoded)
	return decoded
}

// stream returns what a client gets in a second of following a session's first turn.
func (w *world) stream(e *engine.Engine, ref engine.Ref) (events []engine.Streamed) {
	ctx, cancel := context.WithTimeout(w.Context(), 1100*time.Millisecond)
	defer cancel()
	cursor := must(e.TurnCursor(ctx, admin, ref, "1"))(w)
	for event, err := range must(e.Stream(ctx, admin, ref, cursor))(w) {
		if ctx.Err() != nil {
			break
		}
		ok(w, err)
		// A delta has the time at which it is read, which a retry by the SDK moves a little.
		event.Time = event.Time.Truncate(time.Second)
		events = append(events, event)
	}
	return events
}

// abridge replaces the long texts in decoded JSON with their digests.
func abridge(value any) any {
	switch v := value.(type) {
	case string:
		if len(v) > 1000 {
			return fmt.Sprintf("%.40s… %x", v, sha256.Sum256([]byte(v)))
		}
	case []any:
		for i := range v {
			v[i] = abridge(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = abridge(v[key])
		}
	}
	return value
}

// dropAdditions takes out of got what a later release may add to want: fields,
// and events after the last.
func dropAdditions(got, want any) {
	switch got := got.(type) {
	case []any:
		want, _ := want.([]any)
		for i := range min(len(got), len(want)) {
			dropAdditions(got[i], want[i])
		}
	case map[string]any:
		want, _ := want.(map[string]any)
		for key, value := range got {
			old, known := want[key]
			if !known {
				delete(got, key)
				continue
			}
			dropAdditions(value, old)
			if events, isList := value.([]any); isList && key == "events" {
				old, _ := old.([]any)
				got[key] = events[:min(len(events), len(old))]
			}
		}
	}
}
