// Package ident makes identifiers and jitter. All of the engine's randomness
// comes from here, out of crypto/rand, which the simulator seeds.
package ident

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"time"
)

// Random returns 96 random bits as 24 hex digits.
func Random() string {
	var b [12]byte
	rand.Read(b[:])
	return hex.EncodeToString(b[:])
}

// Derive returns 24 hex digits that depend on parts alone.
func Derive(parts ...string) string {
	h := sha256.New()
	for _, p := range parts {
		h.Write(binary.BigEndian.AppendUint64(nil, uint64(len(p))))
		h.Write([]byte(p))
	}
	return hex.EncodeToString(h.Sum(nil)[:12])
}

// Fraction returns a random number from 0 up to 1.
func Fraction() float64 {
	var b [2]byte
	rand.Read(b[:])
	return float64(binary.BigEndian.Uint16(b[:])) / (1 << 16)
}

// Backoff returns base doubled for each earlier try, up to ceiling.
func Backoff(try int, base, ceiling time.Duration) time.Duration {
	return min(base<<min(try, 20), ceiling)
}
