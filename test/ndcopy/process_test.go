package ndcopy

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

type target struct{ fixture.Target }

// each runs a test on the devices, and on the software providers in strict mode,
// where a mistake with credits is fatal.
func each(t *testing.T, test func(*testing.T, target)) {
	for _, on := range fixture.Targets() {
		if on.Strict || on.IsDevice() && on.Address.Is4() {
			t.Run(on.Name, func(t *testing.T) { test(t, target{on}) })
		}
	}
}

type process struct {
	*exec.Cmd
	t      *testing.T
	stderr bytes.Buffer // valid once it has exited
}

// command prepares ndcopy, behind the words of a wrapper if there are any.
func (on target) command(t *testing.T, wrapper []string, args ...string) *process {
	t.Helper()
	line := append(append(wrapper, testenv.Binary(t, "samples/ndcopy"), "--provider", on.Provider), args...)
	ctx, cancel := context.WithTimeout(t.Context(), 5*fixture.Patience)
	p := &process{Cmd: exec.CommandContext(ctx, line[0], line[1:]...), t: t}
	p.Env, p.Stderr = append(os.Environ(), "ND_STRICT="+strconv.FormatBool(on.Strict)), &p.stderr
	t.Cleanup(func() {
		cancel()
		if _ = p.Wait(); t.Failed() {
			t.Logf("%v: %v\n%s", p.Args, p.ProcessState, &p.stderr)
		}
	})
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	fixture.Must(p.t, p.Start())
	return p
}

// exits waits for the process, and checks its status and its complaints.
func (p *process) exits(status int, phrases ...string) {
	p.t.Helper()
	_ = p.Wait() // the status tells
	fixture.Equal(p.t, "the exit status", p.ProcessState.ExitCode(), status)
	for _, phrase := range phrases {
		if !strings.Contains(p.stderr.String(), phrase) {
			p.t.Fatalf("%q does not say %q", &p.stderr, phrase)
		}
	}
}

type server struct {
	*process
	on              target
	folder, address string
}

func (on target) serve(t *testing.T, args ...string) *server {
	t.Helper()
	return on.serveIn(t, t.TempDir(), nil, args...)
}

func (on target) serveIn(t *testing.T, folder string, wrapper []string, args ...string) *server {
	t.Helper()
	s := &server{on: on, folder: folder}
	s.process = on.command(t, wrapper, append(args, "-s", "-d", folder, netip.AddrPortFrom(on.Address, 0).String())...)
	stdout, err := s.StdoutPipe() // all that it prints fits in the pipe
	fixture.Must(t, err)
	s.start()
	_, err = fmt.Fscanf(bufio.NewReader(stdout), "Listening on %s", &s.address)
	fixture.Must(t, err)
	return s
}

func (s *server) client(args ...string) *process {
	s.t.Helper()
	return s.on.command(s.t, nil, append(args, "-c", s.address)...)
}

// send starts a client with data on its standard input.
func (s *server) send(name string, data []byte) *process {
	s.t.Helper()
	p := s.client("--name", name)
	p.Stdin = bytes.NewReader(data)
	return p.start()
}

// begin starts a client, and returns once the server has written data.
func (s *server) begin(name string, data []byte) (*process, io.WriteCloser) {
	s.t.Helper()
	p := s.client("--name", name)
	input, err := p.StdinPipe()
	fixture.Must(s.t, err)
	p.start()
	_, err = input.Write(data)
	fixture.Must(s.t, err)
	s.awaitDraft(len(data))
	return p, input
}

func (s *server) awaitDraft(size int) {
	s.t.Helper()
	fixture.Eventually(s.t, func() error {
		drafts, _ := filepath.Glob(filepath.Join(s.folder, ".ndcopy-*"))
		for _, draft := range drafts {
			if info, err := os.Stat(draft); err == nil && info.Size() == int64(size) {
				return nil
			}
		}
		return fmt.Errorf("none of the drafts %v has %d bytes", drafts, size)
	})
}

type files map[string][]byte

// holds checks all of the server's folder.
func (s *server) holds(want files) {
	s.t.Helper()
	entries, err := os.ReadDir(s.folder)
	fixture.Must(s.t, err)
	if len(entries) != len(want) {
		s.t.Fatalf("the folder holds %v, want %d files", entries, len(want))
	}
	for name, data := range want {
		got, err := os.ReadFile(filepath.Join(s.folder, name))
		fixture.Must(s.t, err)
		fixture.SameBytes(s.t, name, got, data)
	}
}

func noise(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data)
	return data
}

func newFile(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	fixture.Must(t, os.WriteFile(path, data, 0o600))
	return path
}
