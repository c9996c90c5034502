package isolate

import (
	"encoding/binary"
	"fmt"
	"io"
)

// The kinds of frame. wrapper/main.js uses the same letters.
const (
	// From the parent.
	kindSource = 'S' // the package's file name, a NUL, and its source
	kindInvoke = 'I' // a request
	kindReply  = 'R' // what a call resolves to

	// From the child.
	kindReady  = 'Y' // a fresh VM waits
	kindCall   = 'C' // a capability's name, a space, and its arguments
	kindLog    = 'L' // a line of the console, whose id is its slog.Level plus 4
	kindDone   = 'D' // the result's envelope
	kindThrew  = 'T' // why there is no result
	kindBroken = 'B' // the same, from a VM that cannot go on

	// From the child's event loop to its wrapper.
	kindTimer = 'M'
	kindIdle  = 'W'
)

const (
	headerBytes   = 9
	maxFrameBytes = 16 << 20
)

var errTooLarge = fmt.Errorf("a value is over the limit of %d MiB of JSON", maxFrameBytes>>20)

// A frame is one message on a pipe. The id pairs a reply with its call.
type frame struct {
	kind byte
	id   uint32
	body []byte
}

// writeFrames makes one write, so that the reader wakes once.
func writeFrames(w io.Writer, frames ...frame) error {
	var out []byte
	for _, f := range frames {
		size := len(f.body)
		if size > maxFrameBytes {
			return errTooLarge
		}
		out = binary.BigEndian.AppendUint32(append(out, f.kind), f.id)
		out = append(binary.BigEndian.AppendUint32(out, uint32(size)), f.body...)
	}
	_, err := w.Write(out)
	return err
}

func readFrame(r io.Reader) (frame, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	size := binary.BigEndian.Uint32(header[5:])
	if size > maxFrameBytes {
		return frame{}, errTooLarge
	}
	f := frame{header[0], binary.BigEndian.Uint32(header[1:]), make([]byte, size)}
	_, err := io.ReadFull(r, f.body)
	return f, err
}
