package compat

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/format"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
)

// apidiff compares one package with another, and knows the types of any third by
// path and name alone. It would report a type that moves behind an alias as
// changed, and never look inside one that had. So both sides are first written out
// as a single package, in which engine/agent.Tool is Engine_agent_Tool. A move is
// then a rename, which apidiff follows. What outsiders can reach but not name
// starts in lower case, and so may be renamed freely.

func goBreaks(t *testing.T, released, current string) (found []string) {
	t.Helper()
	for _, change := range apidiff.Changes(typeCheck(t, released), typeCheck(t, current)).Changes {
		if !change.Compatible {
			found = append(found, change.Message)
		}
	}
	return found
}

func typeCheck(t *testing.T, source string) *types.Package {
	t.Helper()
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "go.txt", source, 0)
	check(t, err)
	pkg, err := (&types.Config{IgnoreFuncBodies: true}).Check("api", fset, []*ast.File{file}, nil)
	check(t, err)
	return pkg
}

// notPublic matches the folders whose packages promise nothing.
var notPublic = regexp.MustCompile(`^(tests|examples)(/|$)|(^|/)internal(/|$)`)

// goAPI writes out the public packages of the module in dir.
func goAPI(t *testing.T, dir string) string {
	t.Helper()
	list := func(args ...string) []string {
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
		cmd.Dir = dir
		return strings.FieldsFunc(output(t, cmd), func(r rune) bool { return r == '\n' })
	}
	w := apiWriter{
		module: list("-m")[0] + "/", declared: map[string]string{}, packages: map[string]*types.Package{},
		public: map[*types.Named]bool{}, swapped: map[types.Object]types.Object{},
	}
	paths := slices.DeleteFunc(list("-find", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./..."), func(path string) bool {
		return notPublic.MatchString(strings.TrimPrefix(path, w.module))
	})
	exports := map[string]string{}
	for _, line := range list(append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...) {
		path, file, _ := strings.Cut(line, " ")
		exports[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range paths {
		pkg, err := compiled.Import(path)
		check(t, err)
		for _, name := range pkg.Scope().Names() {
			if obj := pkg.Scope().Lookup(name); obj.Exported() {
				w.todo = append(w.todo, obj)
				if _, ok := obj.(*types.TypeName); ok {
					w.notePublic(obj)
				}
			}
		}
	}
	for ; len(w.todo) > 0; w.todo = w.todo[1:] { // declaring one finds more
		if name := w.name(w.todo[0]); w.declared[name] == "" {
			w.declared[name] = w.declare(name, w.todo[0])
		}
	}
	source := "package api\n"
	for _, name := range slices.Sorted(maps.Keys(w.declared)) {
		source += "\n" + w.declared[name] + "\n"
	}
	formatted, err := format.Source([]byte(source))
	check(t, err)
	return string(formatted)
}

type apiWriter struct {
	module   string // ends in a slash
	todo     []types.Object
	declared map[string]string
	packages map[string]*types.Package
	// public has the types that outsiders can name, if only by an alias.
	public map[*types.Named]bool
	// swapped pairs a generic type with its first alias. They trade names, since
	// apidiff follows no generic alias: the type stays where the release had it.
	swapped map[types.Object]types.Object
}

func (w *apiWriter) notePublic(obj types.Object) {
	named, ok := types.Unalias(obj.Type()).(*types.Named)
	if !ok {
		return
	}
	w.public[named.Origin()] = true
	alias, ok := obj.Type().(*types.Alias)
	if !ok || alias.TypeParams().Len() == 0 || w.swapped[named.Obj()] != nil {
		return
	}
	same := func(p *types.TypeParam, arg types.Type) bool { return p == arg }
	if slices.EqualFunc(slices.Collect(alias.TypeParams().TypeParams()), slices.Collect(named.TypeArgs().Types()), same) {
		w.swapped[obj], w.swapped[named.Obj()] = named.Obj(), obj
	}
}

var notInName = regexp.MustCompile(`\W`)

func (w *apiWriter) name(obj types.Object) string {
	obj = cmp.Or(w.swapped[obj], obj)
	path, own := strings.CutPrefix(obj.Pkg().Path(), w.module)
	name := notInName.ReplaceAllString(path, "_") + "_" + obj.Name()
	_, alias := obj.Type().(*types.Alias)
	switch {
	case !own && !alias:
		return "Borrowed_" + name // sorts first, so apidiff pairs these by name before it meets their uses
	case own && obj.Exported() && !notPublic.MatchString(path):
		return strings.ToUpper(name[:1]) + name[1:]
	}
	return name
}

var (
	qualified = regexp.MustCompile(`«(.*?)»\.([\pL\w]+)`)
	// madeUp matches the names that the compiler gives to some unnamed results.
	madeUp = regexp.MustCompile(`#rv\d+ `)
)

// text writes a type, and queues the declarations that it needs.
func (w *apiWriter) text(t types.Type) string {
	marked := types.TypeString(t, func(p *types.Package) string {
		w.packages[p.Path()] = p
		return "«" + p.Path() + "»"
	})
	return qualified.ReplaceAllStringFunc(madeUp.ReplaceAllString(marked, "_ "), func(ref string) string {
		m := qualified.FindStringSubmatch(ref)
		obj := w.packages[m[1]].Scope().Lookup(m[2])
		w.todo = append(w.todo, obj)
		return w.name(obj)
	})
}

func (w *apiWriter) signature(name string, t types.Type) string {
	return name + strings.TrimPrefix(w.text(t), "func")
}

func (w *apiWriter) declare(name string, obj types.Object) string {
	switch obj := obj.(type) {
	case *types.Const:
		value := obj.Val().ExactString()
		if obj.Val().Kind() == constant.Float {
			value = "1.0 * " + value // it may be written as a fraction
		}
		if kind := w.text(obj.Type()); !strings.HasPrefix(kind, "untyped ") {
			name += " " + kind
		}
		return "const " + name + " = " + value
	case *types.Var:
		return "var " + name + " " + w.text(obj.Type())
	case *types.Func:
		return "func " + w.signature(name, obj.Type()) + " {}"
	}
	if alias, ok := obj.Type().(*types.Alias); ok {
		params, _ := w.typeParams(alias.TypeParams())
		return "type " + name + params + " = " + w.text(types.Unalias(alias))
	}
	return w.declareType(name, obj.Type().(*types.Named))
}

// typeParams returns "[T any]" and "[T]".
func (w *apiWriter) typeParams(list *types.TypeParamList) (params, args string) {
	if list.Len() == 0 {
		return "", ""
	}
	for p := range list.TypeParams() {
		params += p.Obj().Name() + " " + w.text(p.Constraint()) + ","
		args += p.Obj().Name() + ","
	}
	return "[" + params + "]", "[" + args + "]"
}

func (w *apiWriter) declareType(name string, named *types.Named) string {
	params, args := w.typeParams(named.TypeParams())
	head := "type " + name + params + " "
	if !strings.HasPrefix(named.Obj().Pkg().Path()+"/", w.module) {
		return head + opaque(named)
	}
	if iface, ok := named.Underlying().(*types.Interface); ok {
		if !w.public[named] {
			return head + "interface{ sealed() }" // such as the store, which is free to change
		}
		return head + w.interfaceBody(iface)
	}
	s, ok := named.Underlying().(*types.Struct)
	if !ok {
		return head + w.text(named.Underlying()) + w.methods(name+args, named)
	}
	// An embedded type would give its field a name that is not the real one. So
	// it becomes a plain field, and what it promotes comes from a struct apart.
	var own, promoted, more string
	for _, f := range selectable(named) {
		line := f.Name() + " " + w.text(f.Type()) + "\n"
		if slices.Contains(slices.Collect(s.Fields()), f) {
			own += line
		} else {
			promoted += line
		}
	}
	if promoted != "" {
		own += "promoted_" + name + args + "\n"
		more = fmt.Sprintf("\n\ntype promoted_%s%s struct {\n%s}", name, params, promoted)
	}
	if slices.ContainsFunc(slices.Collect(s.Fields()), func(f *types.Var) bool { return !f.Exported() && !types.Comparable(f.Type()) }) {
		own += "_ func() // not comparable\n"
	}
	return head + "struct {\n" + own + "}" + more + w.methods(name+args, named)
}

// opaque stands for another module's type, of which only the identity matters.
func opaque(t types.Type) string {
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return u.Name()
	case *types.Interface:
		return "interface{}"
	}
	if types.Comparable(t) {
		return "struct{}"
	}
	return "struct{ _ func() }"
}

func (w *apiWriter) interfaceBody(iface *types.Interface) string {
	if !iface.IsMethodSet() {
		return w.text(iface)
	}
	var body string
	for m := range iface.Methods() {
		if m.Exported() {
			body += w.signature(m.Name(), m.Type()) + "\n"
		} else {
			body += m.Name() + "()\n"
		}
	}
	return "interface {\n" + body + "}"
}

// selectable returns the exported fields of a struct, with those that it promotes.
func selectable(t types.Type) (fields []*types.Var) {
	seen := map[*types.Struct]bool{}
	var visit func(types.Type)
	visit = func(inner types.Type) {
		if p, ok := types.Unalias(inner).(*types.Pointer); ok {
			inner = p.Elem()
		}
		s, ok := inner.Underlying().(*types.Struct)
		if !ok || seen[s] {
			return
		}
		seen[s] = true
		for f := range s.Fields() {
			if found, _, _ := types.LookupFieldOrMethod(t, true, nil, f.Name()); f.Exported() && found == f {
				fields = append(fields, f)
			}
			if f.Embedded() {
				visit(f.Type())
			}
		}
	}
	visit(t)
	return fields
}

// methods declares a type's exported methods, promoted ones too.
func (w *apiWriter) methods(receiver string, named *types.Named) (text string) {
	var t types.Type = named
	if named.TypeParams().Len() > 0 { // each method has its own names for them
		var args []types.Type
		for p := range named.TypeParams().TypeParams() {
			args = append(args, p)
		}
		t, _ = types.Instantiate(nil, named, args, false) // fails only when it validates
	}
	byValue := types.NewMethodSet(t)
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if !m.Obj().Exported() {
			continue
		}
		star := "*"
		if byValue.Lookup(nil, m.Obj().Name()) != nil {
			star = ""
		}
		text += fmt.Sprintf("\nfunc (%s%s) %s {}", star, receiver, w.signature(m.Obj().Name(), m.Type()))
	}
	return text
}
