package samples

import (
	"context"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/internal/testenv"
)

// patience only turns a hang into a failure with the program's output.
const patience = 3 * time.Minute

// A process is a program that a test has started.
type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
	hung           bool // valid once exited is closed
}

// start runs a command line whose first word names a sample.
func start(t *testing.T, line string, adjust ...func(*exec.Cmd)) *process {
	t.Helper()
	words := strings.Fields(line)
	return startProgram(t, testenv.Binary(t, "samples/"+words[0]), words[1:], adjust...)
}

func startProgram(t *testing.T, path string, args []string, adjust ...func(*exec.Cmd)) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	p := &process{t: t, command: exec.CommandContext(ctx, path, args...), exited: make(chan struct{})}
	p.command.Stdout, p.command.Stderr = &p.stdout, &p.stderr
	for _, f := range adjust {
		f(p.command)
	}
	if err := p.command.Start(); err != nil {
		cancel()
		t.Fatal(err)
	}
	go func() {
		defer cancel()
		_ = p.command.Wait() // status reads the outcome
		p.hung = ctx.Err() != nil
		close(p.exited)
	}()
	t.Cleanup(func() {
		<-p.exited
		if t.Failed() {
			t.Logf("%v: %v\nstdout:\n%s\nstderr:\n%s", p.command, p.command.ProcessState, &p.stdout, &p.stderr)
		}
	})
	return p
}

// await returns the first match of a pattern in the output, once there is one.
func (p *process) await(pattern string) []string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	for exited := false; ; {
		if match := re.FindStringSubmatch(p.stdout.String() + p.stderr.String()); match != nil {
			return match
		} else if exited {
			p.t.Fatalf("the program never printed %q", pattern)
		}
		select {
		case <-p.exited:
			exited = true
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// address returns where a server listens.
func (p *process) address() string {
	p.t.Helper()
	return p.await(`Listening on (\S+) `)[1]
}

func (p *process) status() int {
	p.t.Helper()
	<-p.exited
	if p.hung {
		p.t.Fatal("the program hangs")
	}
	return p.command.ProcessState.ExitCode()
}

// succeeds returns the standard output of a process that must exit with 0.
func (p *process) succeeds() string {
	p.t.Helper()
	if status := p.status(); status != 0 {
		p.t.Fatalf("exit status %d, want 0", status)
	}
	return p.stdout.String()
}

var (
	namesStatus  = regexp.MustCompile(`\b(ND|STATUS)_[A-Z_]+`)
	progressLine = regexp.MustCompile(`(?m)^ *\d+ s: \d+ bytes at \d+\.\d+ Gb/s, \d+ messages/s\n`)
)

// fails expects status 1, and one line that matches a pattern and names an ND status.
func (p *process) fails(pattern string) {
	p.t.Helper()
	p.complains(1, pattern)
	if !namesStatus.MatchString(p.stderr.String()) {
		p.t.Fatal("the message names no status")
	}
}

func (p *process) complains(wantStatus int, pattern string) {
	p.t.Helper()
	status := p.status()
	message := progressLine.ReplaceAllString(p.stderr.String(), "") // which a slow machine may add to any run
	if status != wantStatus || strings.Count(message, "\n") != 1 || !regexp.MustCompile(pattern).MatchString(message) {
		p.t.Fatalf("got exit status %d and %q, want %d and one line with %q", status, message, wantStatus, pattern)
	}
}

// A transcript collects output, and can be read meanwhile.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(b)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}
