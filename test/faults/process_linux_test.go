package faults

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A puppet is the test's handle on another process.
type puppet struct {
	t       *testing.T
	command *exec.Cmd
	orders  io.WriteCloser
	replies *bufio.Reader
}

func startPuppet(t *testing.T, target fixture.Target, environment ...string) *puppet {
	t.Helper()
	program, err := os.Executable()
	fixture.Must(t, err)
	encoded, err := json.Marshal(target)
	fixture.Must(t, err)
	p := &puppet{t: t, command: exec.Command(program)}
	p.command.Env = append(append(os.Environ(), puppetVariable+"="+string(encoded)), environment...)
	var complaints strings.Builder
	p.command.Stderr = &complaints
	p.orders, err = p.command.StdinPipe()
	fixture.Must(t, err)
	replies, err := p.command.StdoutPipe()
	fixture.Must(t, err)
	p.replies = bufio.NewReader(replies)
	fixture.Must(t, p.command.Start())
	t.Cleanup(func() {
		p.kill()
		if complaints.Len() > 0 {
			t.Errorf("%s", &complaints)
		}
	})
	return p
}

func (p *puppet) tell(order string, argument ...any) {
	p.t.Helper()
	_, err := fmt.Fprintln(p.orders, append([]any{order}, argument...)...)
	fixture.Must(p.t, err)
}

func (p *puppet) hear() (reply string) {
	p.t.Helper()
	if err := fixture.Go(p.t, func() (err error) {
		reply, err = p.replies.ReadString('\n')
		return err
	})(); err != nil {
		p.t.Fatalf("the puppet did not reply: %v", err)
	}
	return strings.TrimSpace(reply)
}

func (p *puppet) hearNumbers(numbers ...any) {
	p.t.Helper()
	_, err := fmt.Sscan(p.hear(), numbers...)
	fixture.Must(p.t, err)
}

// hearOutcome returns how a visit ended.
func (p *puppet) hearOutcome() error {
	p.t.Helper()
	reply := p.hear()
	var status uint32
	if _, err := fmt.Sscan(reply, &status); err != nil || status == 0 {
		return err
	}
	return fmt.Errorf("the puppet says %q: %w", reply, nd.Status(status))
}

// listen gives an order whose first reply is an address.
func (p *puppet) listen(order string) netip.AddrPort {
	p.t.Helper()
	p.tell(order)
	address, err := netip.ParseAddrPort(p.hear())
	fixture.Must(p.t, err)
	return address
}

// kill returns once the process is gone.
func (p *puppet) kill() {
	_ = p.command.Process.Kill() // it may be gone already
	_ = p.command.Wait()
}

// stop returns once every thread has stopped.
func (p *puppet) stop() {
	p.t.Helper()
	fixture.Must(p.t, p.command.Process.Signal(syscall.SIGSTOP))
	fixture.Must(p.t, unix.Waitid(unix.P_PID, p.command.Process.Pid, new(unix.Siginfo), unix.WSTOPPED, nil))
}

func (p *puppet) resume() {
	p.t.Helper()
	fixture.Must(p.t, p.command.Process.Signal(syscall.SIGCONT))
}
