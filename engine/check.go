package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tarry-run/tarry/engine/internal/journal"
)

// Limits on what callers send, in bytes.
const (
	maxID       = 128
	maxUser     = 256
	maxMetadata = 16 << 10
	maxReason   = 4 << 10
	maxInput    = 4 << 20
)

// CheckID refuses an id that a caller may not choose. The error names field.
func CheckID(field, id string) error {
	switch {
	case id == "":
		return invalid(field, "is required")
	case len(id) > maxID || !plain(id):
		return invalid(field, "%.40q is not 1 to %d of A-Z a-z 0-9 . _ : -", id, maxID)
	case id == "." || id == "..":
		return invalid(field, "%q cannot be part of a URL", id)
	}
	return nil
}

func plain(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._:-", r)
	})
}

// checkLine refuses text that could not be a header's value.
func checkLine(field, text string, limit int) error {
	if strings.ContainsFunc(text, unicode.IsControl) || text != strings.TrimSpace(text) {
		return invalid(field, "must be one line, with no space at either end")
	}
	return checkText(field, text, limit)
}

func checkText(field, text string, limit int) error {
	if len(text) > limit {
		return refuse(TooLarge, "too_large", "%s: %d bytes are over the limit of %d", field, len(text), limit)
	}
	if !utf8.ValidString(text) {
		return invalid(field, "is not valid UTF-8")
	}
	return nil
}

// given reports whether a field of raw JSON has a value.
func given(raw json.RawMessage) bool {
	return len(raw) > 0 && string(bytes.TrimSpace(raw)) != "null"
}

// object returns raw compacted, if it is a JSON object.
func object(field string, raw json.RawMessage, limit int) (json.RawMessage, error) {
	var compact bytes.Buffer
	if json.Compact(&compact, raw) != nil || compact.Bytes()[0] != '{' {
		return nil, invalid(field, "must be a JSON object")
	}
	return compact.Bytes(), checkText(field, compact.String(), limit)
}

// checkSessionFields validates the fields that are given, and compacts the metadata.
func checkSessionFields(f *SessionFields, c Caller) (err error) {
	switch mode := journal.Permissions(f.PermissionMode); {
	case mode == journal.PermissionsBypass && !c.Admin:
		return refuse(Forbidden, "forbidden", "permission_mode: bypass needs a key with the admin scope")
	case mode != "" && mode != journal.PermissionsDefault && mode != journal.PermissionsReadOnly && mode != journal.PermissionsBypass:
		return invalid("permission_mode", "%.40q is not default, read_only or bypass", mode)
	case f.Agent != "":
		err = CheckID("agent", f.Agent)
	}
	if !given(f.Metadata) {
		f.Metadata = nil
	} else if err == nil {
		f.Metadata, err = object("metadata", f.Metadata, maxMetadata)
	}
	return cmp.Or(err, checkLine("user", f.User, maxUser))
}
