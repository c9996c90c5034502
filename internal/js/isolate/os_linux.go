package isolate

import (
	"fmt"
	"os"
	"syscall"
)

// executable is this program, even after its file has been replaced.
func executable() (string, error) { return "/proc/self/exe", nil }

// limitData counts from what is already mapped, which depends on the program.
func limitData() error {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var skip, pages uint64
	if _, err := fmt.Sscan(string(statm), &skip, &skip, &skip, &skip, &skip, &pages); err != nil {
		return err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	size := min(limit.Cur, pages*uint64(os.Getpagesize())+maxDataBytes) //nolint:gosec // a page's size is positive
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: size, Max: size}); err != nil {
		return err
	}
	return syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
}
