package compat

import (
	"fmt"
	"go/format"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// declarations writes a package's API as Go source without bodies, which people
// can review and, unlike export data, every later toolchain can read.
func declarations(t *testing.T, pkg *types.Package) string {
	t.Helper()
	d := declarer{pkg: pkg, imports: map[string]bool{}}
	declared := map[string]string{}
	pending := slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) })
	for ; len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		if object := pkg.Scope().Lookup(name); object != nil && declared[name] == "" {
			declared[name] = d.object(object)
			for _, match := range ownName.FindAllStringSubmatch(declared[name], -1) {
				pending = append(pending, match[1])
			}
		}
	}
	source := "package " + pkg.Name() + "\n\n"
	for _, path := range slices.Sorted(maps.Keys(d.imports)) {
		if strings.Contains(path+"/", "/internal/") {
			t.Errorf("the API names a type of %s, whose changes no snapshot would see", path)
		}
		source += fmt.Sprintf("import %q\n", path)
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		source += ownName.ReplaceAllString(declared[name], "$1") + "\n"
	}
	formatted, err := format.Source([]byte(source))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, source)
	}
	return string(formatted)
}

// ownMark qualifies the package's own types for a while, so that the unexported ones in its API can be found.
const ownMark = "§"

var ownName = regexp.MustCompile(ownMark + `\.(\w+)`)

type declarer struct {
	pkg     *types.Package
	imports map[string]bool
}

func (d declarer) spell(t types.Type) string {
	return types.TypeString(t, func(pkg *types.Package) string {
		if pkg == d.pkg {
			return ownMark
		}
		d.imports[pkg.Path()] = true
		return pkg.Name()
	})
}

func (d declarer) object(object types.Object) string {
	switch object := object.(type) {
	case *types.Const:
		if basic, ok := object.Type().(*types.Basic); ok && basic.Info()&types.IsUntyped != 0 {
			return fmt.Sprintf("const %s = %s", object.Name(), object.Val().ExactString())
		}
		return fmt.Sprintf("const %s %s = %s", object.Name(), d.spell(object.Type()), object.Val().ExactString())
	case *types.Func:
		if object.Signature().TypeParams() != nil {
			return "func " + d.signature(object) + " {}" // go/types insists on a body
		}
		return "func " + d.signature(object)
	case *types.TypeName:
		if alias, ok := object.Type().(*types.Alias); ok {
			return fmt.Sprintf("type %s = %s", d.spell(alias), d.spell(alias.Rhs()))
		}
		return d.named(object.Type().(*types.Named))
	}
	return fmt.Sprintf("var %s %s", object.Name(), d.spell(object.Type()))
}

// compilersName is one that the compiler has given to an unnamed result.
var compilersName = regexp.MustCompile(`[#~]rv?\d+ `)

func (d declarer) signature(f *types.Func) string {
	return f.Name() + compilersName.ReplaceAllString(strings.TrimPrefix(d.spell(f.Type()), "func"), "")
}

func (d declarer) named(named *types.Named) string {
	var methods []string
	for method := range named.Methods() {
		if method.Exported() || d.seals(method) {
			methods = append(methods, fmt.Sprintf("\nfunc (%s) %s", d.spell(method.Signature().Recv().Type()), d.signature(method)))
		}
	}
	slices.Sort(methods)
	return fmt.Sprintf("type %s %s%s", d.spell(named), d.underlying(named), strings.Join(methods, ""))
}

// seals reports whether an unexported method is part of one of the package's exported interfaces.
func (d declarer) seals(method *types.Func) bool {
	return slices.ContainsFunc(d.pkg.Scope().Names(), func(name string) bool {
		t := d.pkg.Scope().Lookup(name).Type()
		found, _, _ := types.LookupFieldOrMethod(t, false, d.pkg, method.Name())
		return token.IsExported(name) && types.IsInterface(t) && found != nil
	})
}

// underlying keeps, of a struct's unexported fields, only whether they can be compared.
func (d declarer) underlying(named *types.Named) string {
	fields, ok := named.Underlying().(*types.Struct)
	if !ok {
		return d.spell(named.Underlying())
	}
	var shown, hidden string
	for field := range fields.Fields() {
		switch {
		case field.Embedded() && promotes(field):
			shown += d.spell(field.Type()) + "\n"
		case field.Exported():
			shown += field.Name() + " " + d.spell(field.Type()) + "\n"
		case !types.Comparable(field.Type()):
			hidden = "_ func()\n"
		case hidden == "":
			hidden = "_ int\n"
		}
	}
	return "struct {\n" + shown + hidden + "}"
}

// promotes reports whether an embedded field adds to the API.
func promotes(field *types.Var) bool {
	embedded := field.Type()
	if pointer, ok := embedded.(*types.Pointer); ok {
		embedded = pointer.Elem()
	}
	if fields, ok := embedded.Underlying().(*types.Struct); ok {
		for inner := range fields.Fields() {
			if inner.Exported() {
				return true
			}
		}
	}
	for _, receiver := range []types.Type{embedded, types.NewPointer(embedded)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() {
				return true
			}
		}
	}
	return field.Exported()
}
