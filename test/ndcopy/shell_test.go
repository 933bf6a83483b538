//go:build unix

package ndcopy

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// onOne runs a test in which the provider plays no part.
func onOne(t *testing.T, test func(*testing.T, target)) {
	on := target{fixture.Targets()[0]}
	t.Run(on.Name, func(t *testing.T) { test(t, on) })
}

// hearHangUps keeps the children from ignoring SIGHUP if the tests run under nohup.
func hearHangUps(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
		t.Cleanup(func() { signal.Ignore(syscall.SIGHUP) })
	}
}

// A terminal sends Ctrl-C to every process of a pipeline, so the input ends just as the signal comes.
func TestCtrlCOnAPipelineStoresNothing(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		const pipelines = 30
		s := on.serve(t, "--overwrite", "--count", strconv.Itoa(pipelines+1))
		s.send("backup", []byte("good")).exits(0)
		for i := range pipelines {
			producer, client := exec.CommandContext(t.Context(), "cat"), s.client("--name", "backup")
			input, err := producer.StdinPipe()
			fixture.Must(t, err)
			client.Stdin, err = producer.StdoutPipe()
			fixture.Must(t, err)
			producer.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			fixture.Must(t, producer.Start())
			client.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: producer.Process.Pid}
			client.start()
			_, err = input.Write(noise(i, 100+i))
			fixture.Must(t, err)
			s.awaitDraft(100 + i)

			fixture.Must(t, syscall.Kill(-producer.Process.Pid, syscall.SIGINT))
			client.exits(1, "interrupted")
			_ = producer.Wait() // the signal has ended it
		}
		s.exits(1, fmt.Sprintf("%d of %d transfers failed", pipelines, pipelines+1))
		s.holds(files{"backup": []byte("good")})
	})
}

// The client finds the end of its input and the signal at the same moment.
func TestASignalBeatsTheEndOfTheInput(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		hearHangUps(t)
		for _, interrupt := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
			s := on.serve(t, "--count", "1")
			client, input := s.begin("partial", []byte("cut off"))
			fixture.Must(t, client.Process.Signal(syscall.SIGSTOP))
			fixture.Must(t, client.Process.Signal(interrupt))
			fixture.Must(t, input.Close())
			fixture.Must(t, client.Process.Signal(syscall.SIGCONT))
			client.exits(1, "interrupted")
			s.exits(1)
			s.holds(nil)
		}
	})
}

func TestAReceiverThatLosesItsTerminalLeavesNoDraft(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		hearHangUps(t)
		s := on.serve(t)
		s.begin("partial", []byte("cut off"))
		fixture.Must(t, s.Process.Signal(syscall.SIGHUP))
		s.exits(1, "interrupted")
		s.holds(nil)

		s = on.serveIn(t, t.TempDir(), []string{"nohup"}, "--count", "1")
		fixture.Must(t, s.Process.Signal(syscall.SIGHUP))
		s.send("whole", []byte("data")).exits(0)
		s.exits(0)
	})
}

func TestAFileThatShrinksIsNotStored(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		s, file := on.serve(t, "--count", "1"), newFile(t, "log", nil)
		fixture.Must(t, os.Truncate(file, 1<<36))
		client := s.client("-f", file).start()
		fixture.Eventually(t, func() error {
			if entries, err := os.ReadDir(s.folder); len(entries) == 0 {
				return fmt.Errorf("there is no draft: %w", err)
			}
			return nil
		})
		fixture.Must(t, os.Truncate(file, 0))
		client.exits(1, "shrank")
		s.exits(1)
		s.holds(nil)
	})
}

func modeOf(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Lstat(path)
	fixture.Must(t, err)
	return info.Mode()
}

func TestOverwriteKeepsThePermissions(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		s := on.serve(t, "--overwrite")
		for before, after := range map[fs.FileMode]fs.FileMode{0o600: 0o600, 0o777: 0o777, 0o400: 0o400, 0o755 | fs.ModeSetuid: 0o755} {
			path := filepath.Join(s.folder, before.String())
			fixture.Must(t, os.WriteFile(path, []byte("old"), 0o600))
			fixture.Must(t, os.Chmod(path, before))
			s.client("-f", newFile(t, before.String(), []byte("new"))).start().exits(0)
			fixture.Equal(t, "the mode", modeOf(t, path), after)
		}
	})
}

func TestADraftIsAsPrivateAsTheFileThatItReplaces(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		s := on.serve(t, "--overwrite")
		path := filepath.Join(s.folder, "key")
		fixture.Must(t, os.WriteFile(path, []byte("old"), 0o600))
		client, input := s.begin("key", []byte("secret"))
		drafts, _ := filepath.Glob(filepath.Join(s.folder, ".ndcopy-*"))
		fixture.Equal(t, "the draft's mode", modeOf(t, drafts[0]), 0o600)

		fixture.Must(t, os.Chmod(path, 0o400))
		fixture.Must(t, input.Close())
		client.exits(0)
		fixture.Equal(t, "the mode, which was changed meanwhile", modeOf(t, path), 0o400)
	})
}

func TestOverwriteReplacesNeitherAFolderNorAPipe(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		s := on.serve(t, "--overwrite")
		fixture.Must(t, os.Mkdir(filepath.Join(s.folder, "folder"), 0o700))
		fixture.Must(t, syscall.Mkfifo(filepath.Join(s.folder, "pipe"), 0o600))
		for _, name := range []string{"folder", "pipe"} {
			s.send(name, []byte("data")).exits(1, "not a regular file")
		}
	})
}

// As in `ndcopy -s ... 2>&1 | head -1`.
func TestOutputThatNobodyReadsLosesNoTransfer(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		reader, writer, err := os.Pipe()
		fixture.Must(t, err)
		defer writer.Close()
		s := &server{on: on, folder: t.TempDir()}
		s.process = s.on.command(t, nil, "-s", "-d", s.folder, "--count", "4", "127.0.0.1:0")
		s.Stdout, s.Stderr = writer, writer
		s.start()
		_, err = fmt.Fscanf(bufio.NewReader(reader), "Listening on %s", &s.address)
		fixture.Must(t, err)
		reader.Close()

		slow, input := s.begin("slow", []byte("slow"))
		s.send("first", []byte("first")).exits(0)
		s.send("first", nil).exits(1, "exists")
		unheard := s.client("-f", newFile(t, "unheard", []byte("unheard")))
		unheard.Stdout = writer
		unheard.start().exits(0)
		fixture.Must(t, input.Close())
		slow.exits(0)
		s.exits(1)
		s.holds(files{"slow": []byte("slow"), "first": []byte("first"), "unheard": []byte("unheard")})
	})
}

func TestNamesThatPeopleGiveFiles(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		s, want := on.serve(t), files{}
		for _, name := range []string{
			"نامه\u200cها.txt",                  // Persian, with a non-joiner
			"👩\u200d💻.png",                      // a joiner
			"🏴\U000e0067\U000e0062\U000e007f",   // tags, as in a flag
			"\U0001fae9.jpg",                    // newer than Go's tables
			"דוח\u200f (1).pdf",                 // a right-to-left mark
			"Screenshot at 9.41\u202fAM \uf8ff", // from macOS
			"soft\u00adhyphen", " -spaced ",
		} {
			want[name] = []byte(name)
			s.client("-f", newFile(t, name, want[name])).start().exits(0)
		}
		for name, cause := range map[string]string{
			"photo\u202egnp.exe": "U+202E",
			"two\u2028lines":     "U+2028",
			"\u009b2J":           "U+009B",
			"gr\xf6\xdfe":        "UTF-8",
			"src/main.go":        "folder",
		} {
			s.send(name, nil).exits(1, cause, "--name")
		}
		s.holds(want)
	})
}

func TestACommandLineAsTyped(t *testing.T) {
	onOne(t, func(t *testing.T, on target) {
		s := on.serve(t)
		client := s.on.command(t, nil, "--Provider", " "+strings.ToUpper(s.on.Provider), "-c", "-f", "-", "--name", "piped", s.address+"\r")
		client.Stdin = strings.NewReader("data")
		client.start().exits(0)
		s.holds(files{"piped": []byte("data")})
		s.client("--provider", "tcp", "--name", "x").start().exits(2, "ibv, iwarp, shm or ndspi")
	})
}
