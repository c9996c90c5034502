package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/termtext"
)

// style is an ANSI graphic rendition.
type style string

const (
	bold   style = "1"
	dim    style = "2"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// beat is the pause after a line on a terminal, where someone is reading.
const beat = 250 * time.Millisecond

// narrator prints the story.
type narrator struct {
	out              io.Writer
	terminal, colour bool
	// told is the seq of the last event that has been printed.
	told uint64
}

func newNarrator(out io.Writer, getenv func(string) string) narrator {
	file, ok := out.(*os.File)
	terminal := ok && isatty.IsTerminal(file.Fd())
	return narrator{out: out, terminal: terminal, colour: terminal && getenv("NO_COLOR") == ""}
}

func (n *narrator) tell(events []engine.Event) {
	for _, e := range events {
		n.told = e.Seq
		switch e.Type {
		case "step.completed":
			if e.Message != nil && e.Message.Content != "" {
				n.line(bold, "agent", e.Message.Content)
			}
		case "step.deferred":
			n.line(yellow, "waiting", "for the model: "+e.Reason)
		case "call.started":
			n.line(dim, "tool call", e.Call.Name+" "+string(e.Call.Input))
		case "call.completed":
			n.line(dim, "result", e.Message.Content)
		case "approval.requested":
			n.line(yellow, "waiting", fmt.Sprintf("for a person to approve %s %s", e.Approval.Tool, e.Approval.Input))
		}
	}
}

func (n *narrator) heading(text string) { n.print("\n" + n.paint(bold, text)) }

func (n *narrator) aside(text string) { n.print(n.paint(dim, termtext.Line(text))) }

func (n *narrator) line(s style, label, text string) {
	n.print(n.paint(s, fmt.Sprintf("%11s", label)) + "  " + termtext.Line(text))
	if n.terminal {
		time.Sleep(beat)
	}
}

func (n *narrator) paint(s style, text string) string {
	if !n.colour {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func (n *narrator) print(text string) {
	_, _ = fmt.Fprintln(n.out, text) // the story holds whether or not anyone reads it
}
