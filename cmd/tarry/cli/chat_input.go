package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// pasteGap is less time than anyone takes to type a line.
const pasteGap = 30 * time.Millisecond

// line is text, or the reason that there is no more.
type line struct {
	text string
	err  error
}

// readLines reads aside, so that a chat can wait for a line and for events at
// once. Its last line is an error.
func readLines(ctx context.Context, stdin io.Reader) <-chan line {
	out := make(chan line)
	go func() {
		lines := bufio.NewScanner(stdin)
		lines.Buffer(nil, maxInput)
		lines.Split(anyLineEnd())
		for lines.Scan() {
			if !offer(ctx, out, line{text: strings.TrimPrefix(lines.Text(), "\uFEFF")}) {
				return
			}
		}
		err := errLeft
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			err = fmt.Errorf("a line of standard input is over the limit of %d MiB", maxInput>>20)
		} else if lines.Err() != nil {
			err = fmt.Errorf("read standard input: %w", lines.Err())
		}
		offer(ctx, out, line{err: err})
	}()
	return out
}

// anyLineEnd splits at LF, CRLF or CR, and does not wait for what follows a CR.
func anyLineEnd() bufio.SplitFunc {
	afterCR := false
	return func(data []byte, atEOF bool) (int, []byte, error) {
		start := 0
		if afterCR && bytes.HasPrefix(data, []byte("\n")) {
			start = 1
		}
		if i := bytes.IndexAny(data[start:], "\r\n"); i >= 0 {
			afterCR = data[start+i] == '\r'
			return start + i + 1, data[start : start+i], nil
		}
		if atEOF && len(data) > start {
			return len(data), data[start:], nil
		}
		return 0, nil, nil
	}
}

// joinTyped makes one line of those that a person pastes together, or continues
// with a backslash.
func joinTyped(ctx context.Context, lines <-chan line) <-chan line {
	out := make(chan line)
	go func() {
		var parts []string
		var whole <-chan time.Time
		flush := func() {
			if len(parts) > 0 {
				offer(ctx, out, line{text: strings.Join(parts, "\n")})
			}
			parts, whole = nil, nil
		}
		for {
			select {
			case <-ctx.Done():
				return
			case <-whole:
				flush()
			case next := <-lines:
				if next.err != nil {
					flush()
					offer(ctx, out, next)
					return
				}
				text, continued := strings.CutSuffix(next.text, `\`)
				if parts, whole = append(parts, text), nil; !continued {
					whole = time.After(pasteGap)
				}
			}
		}
	}()
	return out
}
