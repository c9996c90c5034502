package codec_test

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/internal/store"
	"github.com/tarry-run/tarry/internal/store/inmem"
)

func FuzzRoundTrip(f *testing.F) {
	f.Add("<a>&\u2028", uint16(1))
	f.Add("gzipped", uint16(200))
	f.Fuzz(func(t *testing.T, text string, times uint16) {
		s, want := inmem.NewStore(), strings.Repeat(strings.ToValidUTF8(text, ""), int(times%1024))
		data, written, packErr := codec.Pack(t.Context(), s, "owner", want)
		var got string
		if read, err := codec.Unpack(t.Context(), s, data, &got); packErr != nil || err != nil || got != want || read != written {
			t.Errorf("wrote %d bytes and read %d: %v, %v", written, read, packErr, err)
		}
	})
}

// Damage is an error, and never passes for a value that is absent.
func FuzzUnpack(f *testing.F) {
	zipped, _, _ := codec.Encode(strings.Repeat("x", 1000))
	for _, seed := range []string{"", "\x01j[1]", "\x02j{}", "\x01bself", "\x01bgone", "\x01b", "\x01z", string(zipped), string(zipped[:20])} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s := inmem.NewStore()
		if err := s.PutBlob(t.Context(), "self", data); err != nil {
			t.Fatal(err)
		}
		var value any
		size, err := codec.Unpack(t.Context(), s, data, &value)
		if errors.Is(err, store.ErrNotFound) || err == nil && (size == 0 || data[0] != 1) {
			t.Errorf("got %v of size %d, and %v", value, size, err)
		}
	})
}

func TestAValueIsInflatedNoFurtherThanItClaims(t *testing.T) {
	data, _, _ := codec.Encode(strings.Repeat("x", 1<<20))
	for claim, want := range map[uint32]string{10: "more than the 10 bytes", 1 << 30: "over the limit of 512 MiB"} {
		forged := binary.LittleEndian.AppendUint32(slices.Clone(data[:len(data)-4]), claim)
		if _, err := codec.Unpack(t.Context(), nil, forged, new(string)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
