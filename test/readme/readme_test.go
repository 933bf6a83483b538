package readme

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const root = "../.."

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	fixture.Must(t, err)
	return string(text)
}

// Package samples runs it.
func TestTheProgramInTheReadmeIsTheSampleHello(t *testing.T) {
	_, program, _ := strings.Cut(read(t, filepath.Join(root, "README.md")), "```go\n")
	program, _, _ = strings.Cut(program, "```")
	sample := read(t, filepath.Join(root, "samples/hello/main.go"))
	fixture.Equal(t, "the README's program", program, sample[strings.Index(sample, "\npackage main")+1:])
}

func TestLinksLeadToFiles(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	fixture.Must(t, err)
	link := regexp.MustCompile(`\]\(([\w./-]+)(#[\w-]+)?\)`)
	for _, page := range append(pages, filepath.Join(root, "README.md"), filepath.Join(root, "CONTRIBUTING.md")) {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
