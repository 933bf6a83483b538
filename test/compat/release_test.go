package compat

import (
	"archive/zip"
	"bytes"
	_ "embed"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

//go:embed releases.txt
var releases string

const (
	moduleRoot = "../.."
	testdata   = "test/compat/testdata/"
)

// A version is the commit of a release, or today.
type version string

const today version = "today"

// A pairing says which version takes which role, and on which provider.
type pairing struct {
	server, client version
	provider       string
}

// eachPairing runs test with each release in each role, on iwarp and on shm.
// The pairings run one after another, because both of their ends may spin.
func eachPairing(t *testing.T, test func(*testing.T, pairing)) {
	for commit := range strings.FieldsSeq(releases) {
		t.Run(commit[:7], func(t *testing.T) {
			needCommit(t, commit)
			for _, target := range fixture.Targets() {
				if target.Name != target.Provider {
					continue // It is a device, or another mode of a provider.
				}
				t.Run(target.Provider+"/old-server", func(t *testing.T) { test(t, pairing{version(commit), today, target.Provider}) })
				t.Run(target.Provider+"/old-client", func(t *testing.T) { test(t, pairing{today, version(commit), target.Provider}) })
			}
		})
	}
}

// needCommit skips the test in a module zip or a shallow clone.
func needCommit(t *testing.T, commit string) {
	t.Helper()
	git := testenv.NeedProgram(t, "git")
	if exec.Command(git, "-C", moduleRoot, "cat-file", "-e", commit+"^{commit}").Run() != nil {
		testenv.Skip(t, "git-history")
	}
}

// builds maps a version and a folder to the func() (string, error) that builds it.
var builds sync.Map

// program returns the path of the program in a folder of the module, such as
// "samples/ndping". It builds the program once.
func (v version) program(t *testing.T, folder string) string {
	t.Helper()
	if v == today {
		return testenv.Binary(t, folder)
	}
	once, _ := builds.LoadOrStore(path.Join(string(v), folder), sync.OnceValues(func() (string, error) { return v.build(folder) }))
	binary, err := once.(func() (string, error))()
	if err != nil {
		t.Fatalf("building %s for release %s: %v", folder, v, err)
	}
	return binary
}

func (v version) build(folder string) (string, error) {
	root, err := filepath.Abs(moduleRoot)
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	cache = filepath.Join(cache, "netdirect", "release-"+string(v))
	tree := filepath.Join(cache, "src")
	if err := v.extract(tree); err != nil {
		return "", err
	}
	sources := []string{"./" + folder}
	if strings.HasPrefix(folder, testdata) {
		// Files that are named one by one take their imports from the module in which go runs.
		if sources, err = filepath.Glob(filepath.Join(root, folder, "*.go")); err != nil {
			return "", err
		}
	}
	// Checkouts may differ in their testdata, so each has its own programs.
	binary := filepath.Join(cache, fmt.Sprintf("bin-%08x", crc32.ChecksumIEEE([]byte(root))), path.Base(folder)+executableSuffix())
	command := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", binary}, sources...)...)
	command.Dir, command.Env = tree, append(os.Environ(), "GOWORK=off")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return binary, nil
}

func executableSuffix() string {
	if runtime.GOOS == "windows" {
		return ".exe"
	}
	return ""
}

// extract puts the release's files in tree, unless they are there. The folder
// appears complete or not at all, so several test runs may share it.
func (v version) extract(tree string) error {
	if exists(tree) {
		return nil
	}
	archive, err := exec.Command("git", "-C", moduleRoot, "archive", "--format=zip", string(v)).Output()
	if err != nil {
		return fmt.Errorf("git archive: %w", err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	partial := fmt.Sprint(tree, "-", os.Getpid())
	defer os.RemoveAll(partial)
	if err := os.CopyFS(partial, files); err != nil {
		return err
	}
	if err := os.Rename(partial, tree); err != nil && !exists(tree) {
		return err
	}
	return nil
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}
