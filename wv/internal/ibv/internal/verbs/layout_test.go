//go:build linux

package verbs

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
)

var layouts = []any{
	Device{}, Context{}, extendedContext{}, DeviceAttr{}, PortAttr{}, gidEntry{}, PD{}, MR{}, MW{},
	CompletionChannel{}, CQ{}, Completion{}, SRQ{}, srqAttr{}, srqInitAttr{},
	QP{}, QPSize{}, qpInitAttr{}, AddressVector{}, QPAttr{}, SGE{}, SendWR{}, extendedWR{}, receiveWR{}, Event{},
	cmChannel{}, cmID{}, sockaddr{}, connParam{}, cmEvent{},
}

const includes = "#include <stddef.h>\n#include <infiniband/verbs.h>\n#include <rdma/rdma_cma.h>\n"

func TestLayoutsMatchTheHeaders(t *testing.T) {
	claims := []string{"offsetof(struct sockaddr_in, sin_addr) == offsetof(struct sockaddr_in6, sin6_flowinfo)"}
	for _, layout := range layouts {
		claims = append(claims, layoutClaims(t, reflect.TypeOf(layout))...)
	}
	prove(t, claims)
}

func TestEveryLayoutIsChecked(t *testing.T) {
	checked := map[string]bool{}
	for _, layout := range layouts {
		checked[reflect.TypeOf(layout).Name()] = true
	}
	_, file := parse(t, "layout.go")
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.TypeSpec); ok && !checked[spec.Name.Name] {
			t.Errorf("%s is not in the list of layouts", spec.Name.Name)
		}
	}
}

func TestConstantsMatchTheHeaders(t *testing.T) {
	files, file := parse(t, "constants.go")
	pkg, err := new(types.Config).Check("verbs", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var claims []string
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok {
			value := pkg.Scope().Lookup(spec.Names[0].Name).(*types.Const).Val()
			claims = append(claims, fmt.Sprintf("%s == %v", strings.TrimSpace(spec.Comment.Text()), value))
		}
	}
	prove(t, claims)
}

// layoutClaims returns C expressions that are true if the Go struct is right.
func layoutClaims(t *testing.T, layout reflect.Type) []string {
	name, kind, _ := strings.Cut(layout.Field(0).Tag.Get("c"), ",")
	relation := map[string]string{"": "==", "prefix": ">=", "suffix": ">=", "sized": ">=", "padded": "<="}[kind]
	claims := []string{fmt.Sprintf("sizeof(struct %s) %s %d", name, relation, layout.Size())}

	origin := "0"
	if kind == "suffix" {
		last := layout.Field(layout.NumField() - 1)
		origin = fmt.Sprintf("offsetof(struct %s, %s) - %d", name, last.Tag.Get("c"), last.Offset)
	}
	for i := 1; i < layout.NumField(); i++ {
		field := layout.Field(i)
		member := field.Tag.Get("c")
		if member == "" {
			if field.Name != "_" {
				t.Errorf("%v.%s has no name in C", layout, field.Name)
			}
			continue
		}
		claims = append(claims, fmt.Sprintf("offsetof(struct %s, %s) == %s + %d", name, member, origin, field.Offset))
		if field.Type != reflect.TypeFor[Context]() { // a prefix, checked as such
			claims = append(claims, fmt.Sprintf("sizeof(((struct %s *)0)->%s) == %d", name, member, field.Type.Size()))
		}
	}
	return claims
}

// prove has the C compiler check each claim against the installed headers.
func prove(t *testing.T, claims []string) {
	t.Helper()
	if _, err := compile(includes); err != nil {
		testenv.Skip(t, testenv.Headers)
	}
	var source strings.Builder
	source.WriteString(includes)
	for _, claim := range claims {
		fmt.Fprintf(&source, "_Static_assert(%s, %q);\n", claim, claim)
	}
	if output, err := compile(source.String()); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	t.Logf("%d claims", len(claims))
}

func compile(source string) ([]byte, error) {
	command := exec.Command(cmp.Or(os.Getenv("CC"), "cc"), "-fsyntax-only", "-x", "c", "-")
	command.Stdin = strings.NewReader(source)
	return command.CombinedOutput()
}

func parse(t *testing.T, name string) (*token.FileSet, *ast.File) {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	return files, file
}
