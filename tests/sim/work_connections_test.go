package sim

import (
	"context"
	"errors"
	"fmt"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/engine/agent"
	"github.com/tarry-run/tarry/internal/js/pack"
)

// connection is the service to which a package's tools post.
type connection struct {
	w *world
	// keys has the idempotency key of each post, by the number that its call was given.
	keys map[int64][]string
}

func (c *connection) post(ctx context.Context, in pack.Invocation, n int64) {
	_, _ = in.Host(ctx, "connection.fetch", fmt.Appendf(nil, `{"id":"crm","method":"POST","path":"/%d"}`, n))
}

func (c *connection) serve(ctx context.Context, _ agent.HTTP, req engine.FetchRequest) (engine.FetchResponse, error) {
	return fetch(ctx, c.w, acts, "connection takes "+req.Path, func() (engine.FetchResponse, error) {
		var n int64
		_, err := fmt.Sscanf(req.Path, "/%d", &n)
		c.w.must(err)
		if c.keys[n] = append(c.keys[n], req.Key); c.w.strikes(toolReplyLost, 10) {
			return engine.FetchResponse{}, errors.New(string(toolReplyLost))
		}
		return engine.FetchResponse{Status: 200}, nil
	})
}

// check requires each of the callers of a number to post under one key of its own.
func (c *connection) check(callers map[int64]int) {
	numbers := map[string]int64{}
	for n, keys := range c.keys {
		distinct := 0
		for _, key := range keys {
			switch other, seen := numbers[key]; {
			case key == "" || seen && other != n:
				c.w.failf("P2", "a post has the key %q, which is empty or another's", key)
			case seen:
				c.w.reached["post repeated"]++
			default:
				numbers[key] = n
				distinct++
			}
		}
		if c.w.reached["posted"]++; distinct > callers[n] {
			c.w.failf("P2", "a package's %d calls posted under %d keys", callers[n], distinct)
		}
	}
}
