package install

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const (
	module   = "github.com/netdirect-go/netdirect"
	version  = "v0.0.1"
	checkout = "../.."
	sizeGoal = 4 << 20 // of all files, so that the module stays a small download
)

// A shell runs commands in a folder, with more environment variables.
type shell struct {
	t      *testing.T
	folder string
	env    []string
}

func (s shell) run(line ...string) string {
	s.t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(s.t.Context(), line[0], line[1:]...)
	command.Dir, command.Env, command.Stderr = s.folder, append(os.Environ(), s.env...), &stderr
	output, err := command.Output()
	if err != nil {
		s.t.Fatalf("%v: %v\n%s%s", line, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// Either directive would make "go install ...@version" refuse the module.
func TestModuleHasNoReplaceOrExclude(t *testing.T) {
	var file struct {
		Module           struct{ Path string }
		Replace, Exclude []any
	}
	fixture.Must(t, json.Unmarshal([]byte(shell{t: t, folder: checkout}.run("go", "mod", "edit", "-json")), &file))
	fixture.Equal(t, "the module's path", file.Module.Path, module)
	fixture.Equal(t, "the directives", len(file.Replace)+len(file.Exclude), 0)
}

func TestInstall(t *testing.T) {
	testenv.NeedProgram(t, "git")
	download := exec.Command("go", "mod", "download")
	if download.Dir = checkout; download.Run() != nil {
		testenv.Skip(t, "modules")
	}
	// The user's module cache serves the dependencies. Ours is emptied for each
	// way, but keeps its path, so that the second need not compile again.
	dependencies := fileURL(filepath.Join(shell{t: t}.run("go", "env", "GOMODCACHE"), "cache", "download"))
	cache, source := filepath.Join(t.TempDir(), "cache"), snapshot(t)
	use := func(t *testing.T, env ...string) string {
		fixture.Must(t, os.RemoveAll(cache))
		return useModule(t, append(env, "GOMODCACHE="+cache))
	}

	sums := map[string]bool{}
	t.Run("git", func(t *testing.T) {
		sums[use(t, "GOPROXY="+dependencies, "GOPRIVATE="+module, "GONOPROXY=", "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url."+fileURL(repositoryOf(t, source))+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)] = true
	})
	t.Run("zip", func(t *testing.T) {
		sums[use(t, "GOPROXY="+fileURL(proxyOf(t, source))+","+dependencies, "GONOPROXY=none")] = true
	})
	if len(sums) > 1 {
		t.Errorf("the two ways give different modules: %v", sums)
	}
}

// useModule does what a new user would, and returns the module's checksum.
func useModule(t *testing.T, env []string) string {
	bin := t.TempDir()
	user := shell{t, t.TempDir(), append(env, "GOBIN="+bin, "GOFLAGS=-modcacherw -buildvcs=false",
		"GOSUMDB=off", "GOWORK=off", "GOTOOLCHAIN=local", "GIT_ALLOW_PROTOCOL=file")}

	user.run("go", "install", module+"/samples/ndpingpong@"+version, module+"/samples/hello@"+version, module+"/samples/ndkv@"+version)
	var row struct{ Size, Iterations int }
	output := user.run(filepath.Join(bin, "ndpingpong"), "--size", "64", "--iters", "10", "--warmup", "0", "--verify", "--json")
	fixture.Must(t, json.Unmarshal([]byte(output), &row))
	fixture.Equal(t, "the sample's size and iterations", [2]int{row.Size, row.Iterations}, [2]int{64, 10})

	runHello(t, filepath.Join(bin, "hello"))
	_, output, _ = strings.Cut(user.run(filepath.Join(bin, "ndkv")), "\n")
	fixture.Equal(t, "ndkv's output", output, `get colour: not found
put colour red: ok
the watcher sees: "colour" = "red"
get colour: "red"
put colour green: ok
the watcher sees: "colour" = "green"`)

	fixture.Must(t, os.CopyFS(user.folder, os.DirFS("testdata")))
	user.run("go", "mod", "init", "example.com/user")
	user.run("go", "get", module+"/ndnet@"+version)
	fixture.Equal(t, "the program's output", user.run("go", "run", "."), "it works")

	sums, err := os.ReadFile(filepath.Join(user.folder, "go.sum"))
	fixture.Must(t, err)
	if bytes.Contains(sums, []byte("porcupine")) {
		t.Errorf("a library of the tests has become the user's dependency:\n%s", sums)
	}
	sum := regexp.MustCompile(module + " " + version + ` h1:\S+`).Find(sums)
	if sum == nil {
		t.Fatalf("go.sum lacks the module:\n%s", sums)
	}
	return string(sum)
}

// runHello runs a server, and clients until one finds it listening.
func runHello(t *testing.T, program string) {
	target := fixture.Targets()[0]
	free, ctx := fixture.Open(t, target).Reserve(), fixture.Context(t)
	fixture.Must(t, free.Close())
	hello := func(args ...string) (string, error) {
		command := exec.CommandContext(ctx, program, args...)
		command.Env = append(os.Environ(), "ND_PROVIDER="+target.Provider, "HELLO_ADDRESS="+free.Address.String())
		output, err := command.CombinedOutput()
		return string(output), err
	}
	var served string
	server := fixture.Go(t, func() (err error) {
		served, err = hello()
		return err
	})
	fixture.Eventually(t, func() error {
		output, err := hello("client")
		if err != nil && !strings.Contains(output, "ND_CONNECTION_REFUSED") {
			t.Fatalf("hello's client: %v\n%s", err, output)
		}
		return err
	})
	fixture.Must(t, server())
	fixture.Equal(t, "hello's output", served, "the client wrote \"hello from the client\"\n")
}

// snapshot returns a folder with the checkout's files as they are now, committed
// or not, but for those that .gitignore names.
func snapshot(t *testing.T) string {
	folder, total := t.TempDir(), 0
	git := shell{t: t, folder: folder}
	git.run("git", "init", "--quiet")
	tree, err := filepath.Abs(checkout)
	fixture.Must(t, err)
	names := git.run("git", "--work-tree", tree, "ls-files", "-z", "--others", "--exclude-standard")
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		data, err := os.ReadFile(filepath.Join(checkout, name))
		fixture.Must(t, err)
		writeFile(t, filepath.Join(folder, name), data)
		total += len(data)
	}
	if total > sizeGoal {
		t.Errorf("the module has %d bytes, and should stay below %d; is a build's output among its files?", total, sizeGoal)
	}
	fixture.Must(t, os.RemoveAll(filepath.Join(folder, ".git")))
	return folder
}

// repositoryOf returns a git repository that has source under the version's tag.
func repositoryOf(t *testing.T, source string) string {
	git := shell{t, t.TempDir(), []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}}
	fixture.Must(t, os.CopyFS(git.folder, os.DirFS(source)))
	git.run("git", "init", "--quiet")
	git.run("git", "add", "--all")
	git.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", "Snapshot")
	git.run("git", "tag", version)
	return git.folder
}

// proxyOf returns a folder for GOPROXY that has source as a module zip.
func proxyOf(t *testing.T, source string) string {
	var packed bytes.Buffer
	archive, files := zip.NewWriter(&packed), os.DirFS(source)
	fixture.Must(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if _, missing := fs.Stat(files, name+"/go.mod"); missing == nil && name != "." {
			return fs.SkipDir // A module's zip leaves out the modules inside it.
		}
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		fixture.Must(t, err)
		file, err := archive.Create(module + "@" + version + "/" + name)
		fixture.Must(t, err)
		_, err = file.Write(data)
		return err
	}))
	fixture.Must(t, archive.Close())
	goMod, err := fs.ReadFile(files, "go.mod")
	fixture.Must(t, err)

	proxy := t.TempDir()
	for name, data := range map[string][]byte{
		"list":            []byte(version + "\n"),
		version + ".info": []byte(`{"Version":"` + version + `"}`),
		version + ".mod":  goMod,
		version + ".zip":  packed.Bytes(),
	} {
		writeFile(t, filepath.Join(proxy, module, "@v", name), data)
	}
	return proxy
}

func writeFile(t *testing.T, path string, data []byte) {
	t.Helper()
	fixture.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	fixture.Must(t, os.WriteFile(path, data, 0o600))
}

func fileURL(path string) string {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/")
}
