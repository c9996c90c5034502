package store

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// ErrInvalid means that no store accepts the request: a name is not UTF-8, a
// limit is below 1, or a version or commit number is a reserved one. Nothing
// was written.
var ErrInvalid = errors.New("invalid request to the store")

// CheckNames refuses names, ids and versions that a store cannot keep. Like the
// other checks it is for implementations, which call it on reads too.
func CheckNames(names ...string) error {
	for _, name := range names {
		if len(name) > MaxName {
			return fmt.Errorf("%w: a name has %d bytes, and the limit is %d", ErrTooLarge, len(name), MaxName)
		}
		if !utf8.ValidString(name) {
			return fmt.Errorf("%w: the name %q is not UTF-8", ErrInvalid, name)
		}
	}
	return nil
}

// CheckPage refuses a bad request for up to limit results from among names.
func CheckPage(limit int, names ...string) error {
	if limit < 1 {
		return fmt.Errorf("%w: the limit is %d, and must be at least 1", ErrInvalid, limit)
	}
	return CheckNames(names...)
}

// CheckAppend refuses what Store.Append must refuse.
func CheckAppend(journal string, c Commit) error {
	if c.Seq >= End {
		return fmt.Errorf("%w: commit number %d is too high", ErrInvalid, c.Seq)
	}
	return checkWrite(c.Data, journal)
}

// CheckPut refuses what Store.Put must refuse.
func CheckPut(r Record) error {
	if r.Version == Absent || r.Version == Any {
		return fmt.Errorf("%w: %q cannot be a record's version", ErrInvalid, r.Version)
	}
	return checkWrite(r.Data, r.Space, r.ID, string(r.Version))
}

func checkWrite(data []byte, names ...string) error {
	if len(data) > MaxData {
		return fmt.Errorf("%w: the data has %d bytes, and the limit is %d", ErrTooLarge, len(data), MaxData)
	}
	return CheckNames(names...)
}

// Admits reports whether a write that expects v may replace the stored
// version, which is Absent if there is no record.
func (v Version) Admits(stored Version) bool {
	return v == Any || v == stored
}

// Start returns the lowest id that r can select.
func (r Range) Start() string {
	if r.After == "" {
		return r.Prefix
	}
	return max(r.Prefix, r.After+"\x00")
}
