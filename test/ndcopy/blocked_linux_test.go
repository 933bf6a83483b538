package ndcopy

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// awaitCall returns once a thread of p sleeps in the system call, and not for a disk.
func (p *process) awaitCall(number int) {
	p.t.Helper()
	fixture.Eventually(p.t, func() error {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", p.Process.Pid))
		for _, thread := range threads {
			call, _ := os.ReadFile(thread + "/syscall") // the thread may have ended
			stat, _ := os.ReadFile(thread + "/stat")
			if strings.HasPrefix(string(call), fmt.Sprint(number, " ")) && strings.Contains(string(stat), ") S ") {
				return nil
			}
		}
		return fmt.Errorf("no thread is in system call %d", number)
	})
}

func newPipe(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	fixture.Must(t, err)
	t.Cleanup(func() { reader.Close(); writer.Close() })
	return reader, writer
}

// fill has the next write to an empty pipe block.
func fill(t *testing.T, pipe *os.File) {
	t.Helper()
	size, err := unix.FcntlInt(pipe.Fd(), unix.F_GETPIPE_SZ, 0)
	fixture.Must(t, err)
	_, err = pipe.Write(make([]byte, size))
	fixture.Must(t, err)
}

func TestASignalEndsASenderThatOpensAFIFO(t *testing.T) {
	t.Parallel()
	onOne(t, func(t *testing.T, on target) {
		fifo := filepath.Join(t.TempDir(), "fifo")
		fixture.Must(t, syscall.Mkfifo(fifo, 0o600))
		client := on.serve(t).client("-f", fifo).start()
		client.awaitCall(unix.SYS_OPENAT)
		fixture.Must(t, client.Process.Signal(syscall.SIGTERM))
		client.exits(1, "interrupted")
	})
}

func TestASignalEndsAReceiverWhoseOutputIsStuck(t *testing.T) {
	t.Parallel()
	onOne(t, func(t *testing.T, on target) {
		reader, writer := newPipe(t)
		s := &server{on: on, folder: t.TempDir()}
		s.process = on.command(t, nil, "-s", "-d", s.folder, "127.0.0.1:0")
		s.Stdout, s.Stderr = writer, writer
		s.start()
		_, err := fmt.Fscanf(bufio.NewReader(reader), "Listening on %s", &s.address)
		fixture.Must(t, err)
		fill(t, writer)

		s.begin("partial", []byte("cut off"))
		s.send("whole", []byte("data"))
		s.awaitCall(unix.SYS_WRITE)
		fixture.Must(t, s.Process.Signal(syscall.SIGTERM))
		s.exits(1)
		s.holds(files{"whole": []byte("data")})
	})
}

func TestASignalEndsASenderThatCannotReportItsFailure(t *testing.T) {
	t.Parallel()
	onOne(t, func(t *testing.T, on target) {
		_, writer := newPipe(t)
		fill(t, writer)
		client := on.serve(t).client("-f", filepath.Join(t.TempDir(), "missing"))
		client.Stderr = writer
		client.start().awaitCall(unix.SYS_WRITE)
		fixture.Must(t, client.Process.Signal(syscall.SIGTERM))
		client.exits(1)
	})
}
