package readme

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const root = "../.."

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	fixture.Must(t, err)
	return string(text)
}

func TestTheProgramInTheReadmeRuns(t *testing.T) {
	_, program, _ := strings.Cut(read(t, filepath.Join(root, "README.md")), "```go\n")
	program, _, _ = strings.Cut(program, "```")
	for _, provider := range adapter.Providers() {
		loopback := netip.MustParseAddr("127.0.0.1")
		if provider.Name() == "ibv" || provider.Name() == "ndspi" || provider.Name() == "shm" && runtime.GOOS != "linux" {
			continue
		}
		t.Run(provider.Name(), func(t *testing.T) {
			t.Setenv("ND_PROVIDER", provider.Name())
			free := fixture.Open(t, fixture.Target{Provider: provider.Name(), Address: loopback}).Reserve()
			source, binary := filepath.Join(t.TempDir(), "main.go"), filepath.Join(t.TempDir(), "hello.exe")
			fixture.Must(t, os.WriteFile(source, []byte(strings.Replace(program, "127.0.0.1:18515", free.Address.String(), 1)), 0o600))
			if printed, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, source).CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, printed)
			}
			fixture.Must(t, free.Close())

			var served []byte
			server := fixture.Go(t, func() (err error) {
				served, err = exec.CommandContext(fixture.Context(t), binary).CombinedOutput()
				return err
			})
			fixture.Eventually(t, func() error { // until the server listens
				printed, err := exec.CommandContext(fixture.Context(t), binary, "client").CombinedOutput()
				if err != nil && !strings.Contains(string(printed), "ND_CONNECTION_REFUSED") {
					t.Fatalf("the client: %v\n%s", err, printed)
				}
				return err
			})
			fixture.Must(t, server())
			fixture.Equal(t, "the server's output", string(served), "Receive on "+provider.Name()+": \"hello\"\n")
		})
	}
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
