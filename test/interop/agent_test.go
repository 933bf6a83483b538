package interop

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The agent takes one connection that lasts as long as the host's test, and then
// one for each program: a command line comes in, and the output goes back.
const agentPort = 7000

var (
	samples  = []string{"ndpingpong", "ndping", "ndrping", "ndrpingpong"}
	rdmaCore = []string{"rping", "rdma_server", "rdma_client"}
)

// programs maps the names of those that an agent runs to their paths.
type programs map[string]string

func findPrograms(t *testing.T) programs {
	found := programs{}
	for _, name := range samples {
		found[name] = testenv.Binary(t, "samples/"+name)
	}
	for _, name := range rdmaCore {
		found[name] = testenv.NeedProgram(t, name)
	}
	return found
}

// run serves one connection, whose end also ends the program.
func (p programs) run(conn net.Conn) {
	defer conn.Close()
	var line []string
	if err := json.NewDecoder(conn).Decode(&line); err != nil || len(line) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		cancel()
	}()
	command := exec.CommandContext(ctx, p[line[0]], line[1:]...)
	output := struct{ io.Writer }{conn}
	command.Stdout, command.Stderr = output, output
	fmt.Fprintf(conn, "\n%s%v\n", exitPrefix, command.Run())
}

func TestGuestRunsProgramsForTheHost(t *testing.T) {
	host := testenv.NeedPeer(t)
	devices := testenv.NeedDevices(t)
	own := slices.IndexFunc(devices, func(a netip.Addr) bool { return netip.PrefixFrom(a, 24).Contains(host) })
	if own < 0 {
		t.Fatalf("none of %v is on the link to %v", devices, host)
	}
	found := findPrograms(t)
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(devices[own], agentPort)))
	fixture.Must(t, err)
	defer listener.Close()
	fixture.Must(t, listener.SetDeadline(time.Now().Add(patience)))
	session, err := listener.Accept()
	fixture.Must(t, err)
	defer session.Close()
	fixture.Must(t, listener.SetDeadline(time.Time{}))

	var running sync.WaitGroup
	running.Go(func() {
		_, _ = io.Copy(io.Discard, session)
		listener.Close()
	})
	served := 0
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		served++
		running.Go(func() { found.run(conn) })
	}
	running.Wait()
	if served == 0 {
		t.Error("the host asked for no program")
	}
}

// A place is where programs run.
type place struct {
	address netip.Addr
	agent   func() (net.Conn, error)
}

func here(t *testing.T, address netip.Addr) place {
	found := findPrograms(t)
	return place{address, func() (net.Conn, error) {
		near, far := net.Pipe()
		go found.run(far)
		return near, nil
	}}
}

// acrossTheLink returns both ends of the guest's link, to the host.
func acrossTheLink(t *testing.T) (host, guest place) {
	guest.address = testenv.NeedPeer(t)
	guest.agent = func() (net.Conn, error) {
		return net.DialTimeout("tcp", netip.AddrPortFrom(guest.address, agentPort).String(), patience)
	}
	var session net.Conn
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		var err error
		if session, err = guest.agent(); err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() { session.Close() })
	return here(t, netip.MustParseAddrPort(session.LocalAddr().String()).Addr()), guest
}
