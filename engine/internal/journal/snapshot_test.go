package journal

import (
	"errors"
	"testing"

	"github.com/tarry-run/tarry/engine/internal/codec"
)

func TestASnapshotShortensALoadAndChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.addTurns(7) // just over minTail
	f.equal([]string(nil), f.Blobs())
	f.addTurns(2)
	f.equal([]string{"acme/inc/main/snapshots/22"}, f.Blobs())

	f.read = 0
	f.checkColdLoad()
	f.equal(2, f.read)
}

func TestACommitDoesNotNeedItsSnapshot(t *testing.T) {
	f := newFixture(t)
	f.blobsDown = true
	f.addTurns(9)
	f.checkColdLoad()

	f.blobsDown = false
	f.addTurns(1)
	f.equal(1, len(f.Blobs()))
	f.checkColdLoad()
}

func TestAnUnreadableSnapshotIsAnError(t *testing.T) {
	f := newFixture(t)
	f.addTurns(8)
	f.must(f.PutBlob(t.Context(), f.Blobs()[0], []byte("\x01j"+`{"turn":{"calls":[{"parked":{"mode":"quorum"}}]}}`)))
	if _, err := f.coldLoad(); !errors.Is(err, codec.ErrNewer) {
		t.Errorf("got %v, want ErrNewer", err)
	}

	f.must(f.Purge(t.Context(), "acme/inc/main/snapshots"))
	_, err := f.coldLoad()
	f.failsWith(err, "is missing")
}
