package testenv

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"
	"testing"
)

var binaries sync.Map // a package's folder → func() (string, error)

// Binary returns the path of the program in a folder of this module, such as
// "samples/ndpingpong". It takes the program from ND_TEST_BIN if that is set,
// and otherwise builds it, once.
func Binary(t testing.TB, folder string) string {
	t.Helper()
	once, _ := binaries.LoadOrStore(folder, sync.OnceValues(func() (string, error) {
		if prebuilt := os.Getenv("ND_TEST_BIN"); prebuilt != "" {
			return exec.LookPath(filepath.Join(prebuilt, path.Base(folder)))
		}
		return build(folder)
	}))
	binary, err := once.(func() (string, error))()
	if err != nil {
		t.Fatalf("no program for %s: %v", folder, err)
	}
	return binary
}

// build leaves the program in the user's cache, in a folder for this checkout:
// no test has to outlive the others to remove it, and it is not linked again
// until it changes.
func build(folder string) (string, error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	bin := filepath.Join(cache, "netdirect", fmt.Sprintf("bin-%08x", crc32.ChecksumIEEE(root)))
	command := exec.Command("go", "build", "-o", bin+"/", "./"+folder)
	command.Dir = string(bytes.TrimSpace(root))
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return exec.LookPath(filepath.Join(bin, path.Base(folder)))
}
