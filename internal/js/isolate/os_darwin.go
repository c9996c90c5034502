package isolate

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

func executable() (string, error) { return os.Executable() }

// limitData watches the resident size. RLIMIT_DATA is of no use on macOS, where
// it either ignores mapped memory or counts the address space that Go reserves.
func limitData() error {
	var start syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &start); err != nil {
		return err
	}
	go func() {
		for range time.Tick(25 * time.Millisecond) {
			var now syscall.Rusage
			if syscall.Getrusage(syscall.RUSAGE_SELF, &now) == nil && now.Maxrss > start.Maxrss+maxDataBytes {
				fmt.Fprintln(os.Stderr, "out of memory")
				os.Exit(1)
			}
		}
	}()
	return nil
}
