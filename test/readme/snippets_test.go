package readme

import (
	"go/doc"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

var (
	goSnippet   = regexp.MustCompile("(?s)```go(\n.*?)```")
	indentation = regexp.MustCompile(`(?m)^[ \t]+`)
)

func unindented(code string) string { return indentation.ReplaceAllString(code, "") }

// codeThatRuns returns the sample hello, which package samples runs, and each file of
// Examples without those that go test only compiles.
func codeThatRuns(t *testing.T) []string {
	sources := []string{unindented(read(t, filepath.Join(root, "samples/hello/main.go")))}
	for _, path := range find(t, "*/*example_test.go") {
		source, files := read(t, path), token.NewFileSet()
		file, err := parser.ParseFile(files, path, source, parser.ParseComments)
		fixture.Must(t, err)
		running, anyRuns := source, false
		for _, example := range doc.Examples(file) {
			if example.Output != "" || example.EmptyOutput {
				anyRuns = true
				continue
			}
			body := source[files.Position(example.Code.Pos()).Offset:files.Position(example.Code.End()).Offset]
			running = strings.Replace(running, body, "", 1)
		}
		if anyRuns {
			sources = append(sources, unindented(running))
		}
	}
	return sources
}

// A snippet is consecutive whole lines of one file. Only its indentation may differ.
func TestEveryGoSnippetIsQuotedFromCodeThatRuns(t *testing.T) {
	sources := codeThatRuns(t)
	for _, page := range find(t, "README.md", "docs/*.md") {
		if filepath.Base(page) == "ndnet.md" {
			continue // Its snippet uses gRPC, which this module does not depend on.
		}
		for _, match := range goSnippet.FindAllStringSubmatch(read(t, page), -1) {
			hasSnippet := func(source string) bool { return strings.Contains(source, unindented(match[1])) }
			if !slices.ContainsFunc(sources, hasSnippet) {
				t.Errorf("%s: no Example with an Output has this snippet:%s", page, match[1])
			}
		}
	}
}
