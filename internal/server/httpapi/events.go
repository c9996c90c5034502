package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/server/apikey"
)

const (
	// maxEventStream bounds what a stream costs, since Lambda bills on after the
	// client has left, and how long it outlives its key.
	maxEventStream = 5 * time.Minute
	// heldLinger is how long a held stream waits for more after its first event.
	heldLinger = 250 * time.Millisecond
)

type eventPage struct {
	BranchParams
	PageParams
	LastEventID string `header:"Last-Event-ID" doc:"Where a stream resumes. It overrides after."`
}

func (s *server) eventRoutes() {
	r := route{
		id: "listEvents", pattern: "GET /v1/sessions/{id}/events", live: s.streamEvents,
		summary: "List what happened, or follow it with Accept: text/event-stream; after also takes an event's seq",
	}
	handle(s, apikey.Read, r, func(ctx context.Context, c engine.Caller, p *eventPage) (engine.List[engine.Event], error) {
		return s.Engine.Events(ctx, c, p.ref(), p.page())
	})
	s.describeStream(r)
}

func (s *server) streamEvents(w http.ResponseWriter, r *http.Request, c engine.Caller) error {
	following, stop := context.WithCancel(r.Context())
	defer stop()
	query := r.URL.Query()
	ref := engine.Ref{Session: r.PathValue("id"), Branch: query.Get("branch")}
	// A browser reconnects to the same URL, so the header is the later of the two.
	events, err := s.Engine.Stream(following, c, ref, cmp.Or(r.Header.Get("Last-Event-ID"), query.Get("after")))
	if err != nil {
		return err
	}
	serveStream(r.Context(), w, maxEventStream, func(ctx context.Context, out *sse) {
		defer context.AfterFunc(ctx, stop)()
		linger := sync.OnceFunc(func() { time.AfterFunc(heldLinger, stop) })
		for event, err := range events {
			if err == nil {
				err = out.send("id: "+event.Cursor+"\nevent: "+event.Type+"\n", event.Event)
			}
			if err != nil && !out.left() {
				s.logFailure(ctx, loggable(r), err) // the client reconnects
			}
			if err != nil || out.full() {
				return
			}
			if out.held {
				linger()
			}
		}
	})
	return nil
}
