// Package storetest holds every store and every set of queues to the same
// behaviour. An implementation's tests call Store and Queues.
package storetest

import (
	"errors"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// racers is the number of goroutines in a test of concurrency.
const racers = 32

// scenario is one test of a fresh T.
type scenario[T any] struct {
	name string
	run  func(*testing.T, T)
}

func runAll[T any](t *testing.T, open func(*testing.T) T, scenarios []scenario[T]) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) { s.run(t, open(t)) })
	}
}

// race calls f from many goroutines at once, and returns what each returned.
func race(f func(racer int) error) []error {
	errs := make([]error, racers)
	start := make(chan struct{})
	var wg sync.WaitGroup
	for i := range racers {
		wg.Go(func() {
			<-start
			errs[i] = f(i)
		})
	}
	close(start)
	wg.Wait()
	return errs
}

func ok(t *testing.T, err error) {
	t.Helper()
	is(t, err, nil)
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%.2000s", diff)
	}
}

// errOf drops a call's value.
func errOf[T any](_ T, err error) error { return err }
