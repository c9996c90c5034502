// Package retry repeats work on a store or a queue, with backoff and jitter.
package retry

import (
	"context"
	"fmt"

	"github.com/tarry-run/tarry/engine/internal/journal"
)

// MaxConflicts is how many conditional writes in a row one writer may lose.
const MaxConflicts = 64

// OnConflict repeats a compare-and-swap until it reports that it is done.
func OnConflict(ctx context.Context, swap func() (done bool, err error)) error {
	for try := range MaxConflicts {
		if done, err := swap(); done || err != nil {
			return err
		}
		if err := journal.Backoff(ctx, min(try, 6)); err != nil {
			return err
		}
	}
	return fmt.Errorf("lost a record to other writers %d times in a row", MaxConflicts)
}

// Times calls try until it succeeds, up to that many times. If they run out or ctx
// ends, it returns try's last error.
func Times(ctx context.Context, tries int, try func() error) error {
	for i := 0; ; i++ {
		err := try()
		if err == nil || i+1 == tries {
			return err
		}
		if ended := journal.Backoff(ctx, i); ended != nil {
			return err
		}
	}
}
