package compat

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A release's ndnet sends nothing while it is idle, and has to be prompted. All
// its servers share one wait, which takes seconds.
func TestNdnetMemoryGoesBackBesideARelease(t *testing.T) {
	data := fixture.Pattern(1, 4<<20)
	echo := func(t *testing.T, conn net.Conn) {
		written := fixture.Go(t, func() error {
			_, err := conn.Write(data)
			return err
		})
		got := make([]byte, len(data))
		_, err := io.ReadFull(conn, got)
		fixture.Must(t, errors.Join(err, written()))
		fixture.SameBytes(t, "the echo", got, data)
	}
	type server struct{ program, provider string }
	var servers []server
	eachPairing(t, func(t *testing.T, p pairing) {
		if p.client == today {
			servers = append(servers, server{p.server.program(t, testdata+"echo"), p.provider})
		}
	})
	if len(servers) == 0 {
		testenv.Skip(t, "git-history")
	}
	var conns []net.Conn
	for _, s := range servers {
		conn := dialEcho(t, s.program, s.provider)
		echo(t, conn)
		conns = append(conns, conn)
	}
	fixture.Eventually(t, func() error {
		if registered := int(ndnet.ReadStats().RegisteredBytes); registered > len(conns)*128<<10 {
			return fmt.Errorf("%d idle ends have %d registered bytes", len(conns), registered)
		}
		return nil
	})
	for _, conn := range conns {
		echo(t, conn)
		fixture.Must(t, conn.Close())
	}
}

// dialEcho starts the program as a server, which lasts as long as the test.
func dialEcho(t *testing.T, program, provider string) net.Conn {
	server := exec.CommandContext(t.Context(), program, "--provider", provider, "-s", "127.0.0.1:0")
	output, err := server.StdoutPipe()
	fixture.Must(t, errors.Join(err, server.Start()))
	t.Cleanup(func() { _ = server.Wait() }) // it is killed, or fails to write its trailer
	line, err := bufio.NewReader(output).ReadString('\n')
	fixture.Must(t, err)
	conn, err := (&ndnet.Dialer{Provider: provider}).DialContext(t.Context(), "tcp", listening.FindStringSubmatch(line)[1])
	fixture.Must(t, err)
	fixture.Must(t, conn.SetDeadline(time.Now().Add(2*fixture.Patience)))
	return conn
}
