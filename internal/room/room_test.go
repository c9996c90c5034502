package room_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarry-run/tarry/internal/room"
)

func TestLargeBodiesTakeTurnsAndTheWaitCostsThemNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r room.Room
		var calls sync.WaitGroup
		start := time.Now()
		read := func(size int) {
			ctx, leave := r.Enter(t.Context())
			defer leave()
			ctx, cancel := room.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			if body, err := io.ReadAll(room.Body(ctx, io.NopCloser(strings.NewReader(strings.Repeat("a", size))))); len(body) != size {
				t.Errorf("read %d bytes of %d: %v", len(body), size, err)
			}
			began := time.Now()
			<-ctx.Done()
			if took := time.Since(began); took != 2*time.Second || !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
				t.Errorf("it ended after %s with %v", took, context.Cause(ctx))
			}
		}
		for range 8 {
			calls.Go(func() { read(2 * room.Small) })
			calls.Go(func() { read(room.Small) })
		}
		calls.Wait()
		if took := time.Since(start); took != 8*time.Second {
			t.Errorf("eight large bodies took %s, which is not two at a time", took)
		}
	})
}
