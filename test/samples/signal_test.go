//go:build unix

package samples

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func (p *process) interrupt() {
	p.t.Helper()
	if err := p.command.Process.Signal(os.Interrupt); err != nil {
		p.t.Fatal(err)
	}
}

const interrupted = `: interrupted \(ND_CANCELED\)`

func TestCtrlCWhileListening(t *testing.T) {
	onEachTarget(t, func(t *testing.T, on target) {
		server := on.server(t, "ndpingpong")
		server.address()
		server.interrupt()
		server.fails(interrupted)
	})
}

// The server's own disconnect must not pass for that of a client which has finished.
func TestCtrlCBetweenTheRoundsOfAForeignClient(t *testing.T) {
	server, peer := iwarp.server(t, "ndping"), newPeer(t)
	fixture.Must(t, peer.Receive("answer", nil))
	dial(t, peer, server)
	fixture.Must(t, peer.Send(nil, nil, nd.OpSilentSuccess))
	peer.Expect(fixture.Received("answer", 0))
	server.interrupt()
	server.fails(interrupted)
}

func TestCtrlCAtTheServerEndsBoth(t *testing.T) {
	inEachProgram(t, func(t *testing.T, on target, program string) {
		server, client := startEndless(t, on, program+" -b")
		server.interrupt()
		server.fails(interrupted)
		client.fails(".")
	})
}

// A terminal sends Ctrl-C to the whole process group.
func TestCtrlCEndsBothEndsOfOneCommand(t *testing.T) {
	inEachProgram(t, func(t *testing.T, on target, program string) {
		p := start(t, fmt.Sprint(on.line(endlessLine(program)), " ", on.ip), func(command *exec.Cmd) {
			command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		})
		p.await(firstRow)
		group := -p.command.Process.Pid
		if err := syscall.Kill(group, syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
		p.fails(interrupted)
		if err := syscall.Kill(group, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("the server outlives its parent: %v", err)
		}
	})
}
