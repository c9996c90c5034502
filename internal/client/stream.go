package client

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tarry-run/tarry/engine"
)

const (
	// silence is how long a stream may send nothing before it is opened again.
	silence = 45 * time.Second
	// outage is how long a server may be away before its stream is given up.
	outage = 2 * time.Minute
	// maxAnswer is above the JSON of the largest event or message, a tool's result.
	maxAnswer = 128 << 20
)

// Watcher is told what happens on a stream.
type Watcher struct {
	// Event gets each event and delta once, in order.
	Event func(engine.Event)
	// Lost is called once for each time that the server goes away.
	Lost func(error)
}

// Watch follows a session's events after a cursor, and resumes where it was
// whenever the connection ends. It returns when ctx ends, when the server
// refuses, or when the server has been away for two minutes.
func (c *Client) Watch(ctx context.Context, session, cursor string, w Watcher) error {
	var lost time.Time
	for failures := 0; ; {
		opened, err := c.stream(ctx, session, &cursor, w.Event)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && !passing(err):
			return err
		case opened:
			failures = 0
		case failures == 0:
			failures, lost = 1, time.Now()
			w.Lost(err)
		case time.Since(lost) > outage:
			return err
		default:
			failures++
		}
		if err := sleep(ctx, firstPause<<min(failures, 4)); err != nil {
			return err
		}
	}
}

// stream reads one connection, and moves the cursor past each whole event.
func (c *Client) stream(ctx context.Context, session string, cursor *string, emit func(engine.Event)) (opened bool, err error) {
	connection, hangUp := context.WithCancel(ctx)
	defer hangUp()
	watchdog := time.AfterFunc(silence, hangUp)
	defer watchdog.Stop()

	req, err := c.request(connection, http.MethodGet, sessionPath(session, "events"), nil)
	if err != nil {
		return false, err
	}
	req.Header.Set("Accept", "text/event-stream")
	if *cursor != "" {
		req.Header.Set("Last-Event-ID", *cursor)
	}
	unhurried := *c.http
	unhurried.Timeout = 0
	resp, err := unhurried.Do(req)
	if err != nil {
		return false, c.unreachable(ctx, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, maxAnswer)) // the status will do without it
		return false, c.problem(resp, body)
	}
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		return false, fmt.Errorf("%s did not answer with a stream of events", c.base)
	}

	lines := bufio.NewScanner(resp.Body)
	lines.Buffer(nil, maxAnswer)
	var id, data string
	for lines.Scan() {
		watchdog.Reset(silence)
		field, value, _ := strings.Cut(lines.Text(), ":")
		switch value = strings.TrimPrefix(value, " "); {
		case field == "id":
			id = value
		case field == "data":
			data += value + "\n"
		case lines.Text() == "":
			// What has no cursor is about the connection, and not the session.
			if id != "" && data != "" {
				var event engine.Event
				if err := json.Unmarshal([]byte(data), &event); err != nil {
					return true, fmt.Errorf("read event %s: %w", id, err)
				}
				*cursor = id
				emit(event)
			}
			id, data = "", ""
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return true, fmt.Errorf("read the event after %s: %w", *cursor, lines.Err())
	}
	return true, nil
}
