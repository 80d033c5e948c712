package compat

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// commandSource is the command line's package, with its types. Reading it finds fields that running it would show only now and then.
type commandSource struct {
	*types.Info
	t     *testing.T
	files *token.FileSet
	pkg   *types.Package
	// values has each function's body, and all that is assigned to each variable.
	values map[types.Object][]ast.Node
}

// printedFields lists what each command can print with --json. members has the subcommands of each command.
func printedFields(t *testing.T, members map[string][]string) (facts []string) {
	s := readCommandSource(t)
	var visit func(group string, makers []ast.Expr)
	visit = func(group string, makers []ast.Expr) {
		for _, name := range without(members[group], []string{"help", "completion"}) { // those are cobra's
			command := group + " " + name
			i := slices.IndexFunc(makers, func(maker ast.Expr) bool { return s.nameOf(maker, members[group]) == name })
			if i < 0 {
				t.Fatalf("cannot find where %q is made", command)
			}
			shapes, inner := s.partsOf(makers[i])
			for _, shape := range shapes {
				facts = append(facts, s.fieldsOf(command+" prints $", shape)...)
			}
			visit(command, inner)
		}
	}
	visit("onelane", s.values[s.pkg.Scope().Lookup("commands")][0].(*ast.CompositeLit).Elts)
	return facts
}

func readCommandSource(t *testing.T) *commandSource {
	const path = checkout.Module + "/cmd/onelane"
	s := &commandSource{t: t, files: token.NewFileSet(), values: map[types.Object][]ast.Node{}, Info: &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
	}}
	var files []*ast.File
	for name := range strings.Lines(checkout.Go(t, "list", "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, path)) {
		file, err := parser.ParseFile(s.files, strings.TrimSpace(name), nil, parser.SkipObjectResolution)
		expect.OK(t, err)
		files = append(files, file)
	}
	var err error
	s.pkg, err = (&types.Config{Importer: checkout.Importer(t, ".", path)}).Check(path, s.files, files, s.Info)
	expect.OK(t, err)
	for _, file := range files {
		for node := range ast.Preorder(file) {
			s.noteValues(node)
		}
	}
	return s
}

func (s *commandSource) noteValues(node ast.Node) {
	note := func(target ast.Expr, value ast.Node) {
		if name, ok := target.(*ast.Ident); ok {
			s.values[s.ObjectOf(name)] = append(s.values[s.ObjectOf(name)], value)
		}
	}
	switch node := node.(type) {
	case *ast.FuncDecl:
		note(node.Name, node.Body)
	case *ast.ValueSpec:
		for i, value := range node.Values {
			note(node.Names[i], value)
		}
	case *ast.AssignStmt:
		for i, value := range node.Rhs {
			note(node.Lhs[i], value)
		}
	}
}

// walk visits a node and all that it names, the nearest first, and a call's arguments before its function.
// It skips what is under a node for which visit returns false.
func (s *commandSource) walk(root ast.Node, visit func(ast.Node) bool) {
	queue, seen := []ast.Node{root}, map[types.Object]bool{}
	var enter func(ast.Node) bool
	enter = func(node ast.Node) bool {
		if !visit(node) {
			return false
		}
		switch node := node.(type) {
		case *ast.CallExpr:
			for _, part := range append(slices.Clone(node.Args), node.Fun) {
				ast.Inspect(part, enter)
			}
			return false
		case *ast.Ident:
			if object := s.Uses[node]; object != nil && !seen[object] {
				queue, seen[object] = append(queue, s.values[object]...), true
			}
		}
		return true
	}
	for ; len(queue) > 0; queue = queue[1:] {
		ast.Inspect(queue[0], enter)
	}
}

// nameOf returns the first of the names that begins a string on the way to making a command.
func (s *commandSource) nameOf(maker ast.Expr, names []string) (name string) {
	s.walk(maker, func(node ast.Node) bool {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING && name == "" {
			if word, _, _ := strings.Cut(strings.Trim(literal.Value, "\"`"), " "); slices.Contains(names, word) {
				name = word
			}
		}
		return name == ""
	})
	return name
}

// partsOf returns what a command passes to the printer as a shape, and what makes its subcommands.
func (s *commandSource) partsOf(maker ast.Expr) (shapes, members []ast.Expr) {
	isGroup := false
	s.walk(maker, func(node ast.Node) bool {
		call, ok := node.(*ast.CallExpr)
		if !ok {
			return true
		}
		signature, ok := s.TypeOf(call.Fun).(*types.Signature)
		if !ok || signature.Params().Len() == 0 {
			return true
		}
		last := signature.Params().Len() - 1
		switch {
		case signature.Params().At(0).Name() == "shape" && types.IsInterface(signature.Params().At(0).Type()):
			shapes = append(shapes, call.Args[0])
			return false
		case signature.Variadic() && strings.HasSuffix(signature.Params().At(last).Type().String(), "cobra.Command"):
			members, isGroup = append(members, call.Args[last:]...), isGroup || last > 0
			return false
		}
		return true
	})
	if isGroup { // which runs nothing, though it may make its members' actions
		return nil, members
	}
	return shapes, members
}

// fieldsOf describes a shape by its type, or where that says too little, by how it is made.
func (s *commandSource) fieldsOf(subject string, shape ast.Expr) (facts []string) {
	if s.Types[shape].IsNil() {
		return nil
	}
	if _, isMap := s.TypeOf(shape).(*types.Map); !isMap && !types.IsInterface(s.TypeOf(shape)) {
		return jsonFacts(subject, s.TypeOf(shape))
	}
	if literal, ok := shape.(*ast.CompositeLit); ok {
		facts = []string{subject + ": object"}
		for _, element := range literal.Elts {
			pair := element.(*ast.KeyValueExpr)
			facts = append(facts, jsonFacts(subject+"."+constant.StringVal(s.Types[pair.Key].Value), s.TypeOf(pair.Value))...)
		}
		return facts
	}
	for _, source := range s.sourcesOf(shape) {
		facts = append(facts, s.fieldsOf(subject, source)...)
	}
	if len(facts) == 0 {
		s.t.Errorf("%s: cannot tell the fields of %s", s.files.Position(shape.Pos()), types.ExprString(shape))
	}
	return facts
}

// sourcesOf returns what a variable is given, or what a function returns.
func (s *commandSource) sourcesOf(shape ast.Expr) (sources []ast.Expr) {
	if call, ok := shape.(*ast.CallExpr); ok {
		shape = call.Fun
	}
	name, _ := shape.(*ast.Ident)
	for _, value := range s.values[s.Uses[name]] {
		if assigned, ok := value.(ast.Expr); ok {
			sources = append(sources, assigned)
			continue
		}
		for node := range ast.Preorder(value) {
			if end, ok := node.(*ast.ReturnStmt); ok {
				sources = append(sources, end.Results[0])
			}
		}
	}
	return sources
}
