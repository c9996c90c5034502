package compat

import (
	"path/filepath"
	"strings"
	"testing"
)

// In these two modules a line "-- PATH" starts a file. The second is the first
// after its types have moved: to a public package, to an internal one under
// another name, and from one internal package to another.
const (
	beforeMove = `
-- internal/pack/pack.go
package pack
type Package struct{ ID string }
type Runtime interface{ Run(Package) }
-- engine/engine.go
package engine
import ("errors"; "time"; "example.test/m/internal/pack")
type Fields struct{ Agent string }
type Session struct{ ID string; Since time.Time; Fields }
func (Session) Ended() bool { return false }
type List[T any] struct{ Data []T; Next *string }
func (l List[E]) First() E { return l.Data[0] }
type Kind int
const Busy Kind = 1
var ErrGone = errors.New("gone")
type Authority struct{ Depth int }
func (*Authority) Allows(tool string) bool { return false }
type Factory interface{ Make(Authority) }
type Config struct{ Packages pack.Runtime; Loaded []pack.Package }
func Sessions(Config) List[Session] { return List[Session]{} }
`
	afterMove = `
-- internal/js/pack/pack.go
package pack
type Package struct{ ID string }
type Runtime interface{ Run(Package); Stop() }
-- engine/api/api.go
package api
import ("errors"; "time")
var Epoch time.Time
type Fields struct{ Agent string }
type Session struct{ ID string; Since time.Time; Fields }
func (Session) Ended() bool { return false }
type List[T any] struct{ Data []T; Next *string }
func (l List[E]) First() E { return l.Data[0] }
type Kind int
const Busy Kind = 1
var ErrGone = errors.New("gone")
-- engine/internal/catalog/catalog.go
package catalog
type Grant struct{ Depth int }
func (*Grant) Allows(tool string) bool { return false }
type Factory interface{ Make(Grant) }
-- engine/engine.go
package engine
import ("example.test/m/engine/api"; "example.test/m/engine/internal/catalog"; "example.test/m/internal/js/pack")
type Fields = api.Fields
type Session = api.Session
type List[T any] = api.List[T]
type Kind = api.Kind
const Busy = api.Busy
var ErrGone = api.ErrGone
type Authority = catalog.Grant
type Factory = catalog.Factory
type Config struct{ Packages pack.Runtime; Loaded []pack.Package }
func Sessions(Config) api.List[api.Session] { return api.List[api.Session]{} }
`
)

func TestGoBreaksAreFoundBehindAMove(t *testing.T) {
	dir := t.TempDir() // the same for each, so that Go compiles only what an edit changes
	tryEdits(t, goBreaks, func(t *testing.T, e edit) string {
		if e.name == "" {
			return scratchAPI(t, t.TempDir(), beforeMove)
		}
		return scratchAPI(t, dir, e.apply(afterMove))
	}, []edit{
		{name: "the move alone"},
		{"added field", "ID string; Since", "ID, User string; Since", ""},
		{"removed field", "ID string; Since", "Since", "Engine_Session.ID: removed"},
		{"retyped field", "Since time.Time", "Since time.Duration", "Engine_Session.Since: changed"},
		{"field no longer promoted", "; Fields }", "; Fields Fields }", "Engine_Session.Agent: removed"},
		{"no longer comparable", "; Fields }", "; Fields; tags []string }", "comparable"},
		{"renamed method", "Ended()", "Done()", "Ended: removed"},
		{"pointer receiver", "(Session) Ended", "(*Session) Ended", "Ended: removed"},
		{"generic field", "Next *string", "Next string", "Next: changed"},
		{"generic method", "First() E", "First(int) E", "First: changed"},
		{"constant", "Kind = 1", "Kind = 2", "Engine_Busy: value changed"},
		{"dropped alias", "type Kind = api.Kind", "", "Engine_Kind: removed"},
		{"copy for an alias", "type Session = api.Session", "type Session api.Session", "Engine_Sessions: changed"},
		{"field under internal", "Depth int", "Depth uint", "Engine_Authority.Depth: changed"},
		{"method under internal", "tool string", "tool []byte", "Allows: changed"},
		{"wider interface", "Make(Grant)", "Make(Grant); Close()", "Close: added"},
		{"field of a type with no public name", "Package struct{ ID", "Package struct{ Name", "Package.ID: removed"},
	})
}

func scratchAPI(t *testing.T, dir, files string) string {
	write(t, filepath.Join(dir, "go.mod"), "module example.test/m\n\ngo 1.26.0\n")
	for _, file := range strings.Split(files, "\n-- ")[1:] {
		path, text, _ := strings.Cut(file, "\n")
		write(t, filepath.Join(dir, path), text)
	}
	return goAPI(t, dir)
}
