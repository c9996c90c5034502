package isolate

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
)

// marker, as a program's only argument, makes it an isolate.
const marker = "--tarry-isolate"

// maxDataBytes is how far a child may grow. It stops what QuickJS does not count
// towards its heap, such as the stack of a built-in function.
const maxDataBytes = 256 << 20

// Taking over here, before main, lets any program or test that links this
// package serve as its own isolate.
func init() {
	if len(os.Args) == 2 && os.Args[1] == marker {
		fmt.Fprintln(os.Stderr, serve())
		os.Exit(1)
	}
}

// serve runs one invocation after another, each in a VM made beforehand.
func serve() error {
	runtime.GOMAXPROCS(2) // each thread's stack counts as data
	debug.SetMemoryLimit(maxDataBytes / 4)
	if err := limitData(); err != nil {
		return fmt.Errorf("limit memory: %w", err)
	}
	// There is room for all that the parent can send, so listen never blocks.
	inbox := make(chan frame, maxOpenCalls+2)
	go listen(inbox)
	wrapper, err := compileWrapper()
	if err != nil {
		return fmt.Errorf("compile the wrapper: %w", err)
	}
	// A goroutine that runs during init is tied to its thread, and slow to wake.
	failed := make(chan error)
	go func() {
		for {
			if err := serveOne(wrapper, inbox); err != nil {
				failed <- err
				return
			}
		}
	}()
	return <-failed
}

func serveOne(wrapper []byte, inbox <-chan frame) error {
	m, err := newMachine(wrapper, os.Stdout)
	if err != nil {
		return fmt.Errorf("make a VM: %w", err)
	}
	if err := writeFrames(os.Stdout, frame{kind: kindReady}); err != nil {
		return err
	}
	if err := m.run(inbox); err != nil {
		_ = writeFrames(os.Stdout, frame{kind: kindBroken, body: []byte(err.Error())})
		return err
	}
	return m.close()
}

// listen ends the process when the pipe closes, whatever the package is doing.
// That is how a child dies with its parent.
func listen(inbox chan<- frame) {
	in := bufio.NewReader(os.Stdin)
	for {
		f, err := readFrame(in)
		if err != nil {
			os.Exit(0)
		}
		inbox <- f
	}
}
