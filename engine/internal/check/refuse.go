package check

import (
	"errors"
	"fmt"

	"github.com/tarry-run/tarry/engine/api"
)

func Refuse(kind api.ErrorKind, code, format string, args ...any) *api.Error {
	return &api.Error{Kind: kind, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid refuses a request because of one of its fields.
func Invalid(field, format string, args ...any) *api.Error {
	return Refuse(api.Invalid, "invalid_request", "%s: %s", field, fmt.Sprintf(format, args...))
}

func IsKind(err error, kind api.ErrorKind) bool {
	e, ok := errors.AsType[*api.Error](err)
	return ok && e.Kind == kind
}

func NoSchedule(name string) error {
	return Refuse(api.NotFound, "schedule_not_found", "the session has no schedule %q", name)
}

func NoSession(id string) error {
	return Refuse(api.NotFound, "session_not_found", "there is no session %q", id)
}
