package readme

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestTheArchitectureNamesEveryPackageAndOnlyFilesThatExist(t *testing.T) {
	page := read(t, filepath.Join(root, "docs/architecture.md"))
	list := exec.CommandContext(t.Context(), "go", "list", "./...")
	list.Dir = root
	packages, err := list.Output()
	fixture.Must(t, err)
	for path := range strings.FieldsSeq(string(packages)) {
		folder := strings.TrimPrefix(path, "github.com/netdirect-go/netdirect/")
		top, _, _ := strings.Cut(folder, "/")
		if !strings.Contains(page, "`"+folder+"`") && !strings.Contains(page, "`"+top+"/...`") {
			t.Errorf("the page does not name package %s", folder)
		}
	}
	for _, file := range regexp.MustCompile(`[\w/]+\.go\b`).FindAllString(page, -1) {
		if _, err := os.Stat(filepath.Join(root, file)); err != nil {
			t.Error(err)
		}
	}
}
