package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// errInterrupted ends a command that caught an interrupt itself.
var errInterrupted = errors.New("interrupted")

// untilSignal returns a context that ends at the first signal which no command
// catches. The one after that ends the process at once.
func (a *app) untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer cancel()
		defer signal.Stop(signals)
		for s := range signals {
			if s != os.Interrupt || !a.interrupt() {
				return
			}
		}
	}()
	return ctx
}

// catchInterrupt has the next interrupt call f in place of ending the command.
func (a *app) catchInterrupt(f func()) (release func()) {
	a.onInterrupt.Store(&f)
	return func() { a.onInterrupt.Store(nil) }
}

// interrupt reports whether a command caught the interrupt.
func (a *app) interrupt() bool {
	f := a.onInterrupt.Swap(nil)
	if f != nil {
		(*f)()
	}
	return f != nil
}
