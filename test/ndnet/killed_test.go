package ndnet

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// peerVariable turns the test binary into a client of the address that it holds.
const peerVariable = "NDNET_TEST_PEER"

// runPeer writes a window's worth and never reads. Once its standard input ends,
// it closes the connection and exits at once.
func runPeer(address string) {
	conn, err := ndnet.Dial(context.Background(), address)
	if err != nil {
		log.Fatal(err)
	}
	_, err = conn.Write(noise(1, window))
	_, _ = io.Copy(io.Discard, os.Stdin)
	if err := errors.Join(err, conn.Close()); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func (on target) peer(t *testing.T, l net.Listener) *exec.Cmd {
	peer := exec.CommandContext(fixture.Context(t), created(os.Executable())(t))
	peer.Env = append(os.Environ(), peerVariable+"="+l.Addr().String(), "ND_PROVIDER="+on.Provider)
	peer.Stderr = os.Stderr
	return peer
}

// wantReset allows for a device that reports a Send to the dead as a timeout, or
// finds their memory gone before their connection is.
func (on target) wantReset(t *testing.T, err error, op string) {
	t.Helper()
	statuses := []nd.Status{nd.ConnectionAborted, nd.IOTimeout}
	if on.Transport == fixture.RoCE {
		statuses = append(statuses, nd.DataError)
	}
	fixture.WantOneOf(t, err, statuses...)
	wantError(t, err, op, syscall.ECONNRESET, nd.StatusOf(err))
}

func TestKilledPeer(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		l := on.listen(t)
		peer := on.peer(t, l)
		created(peer.StdinPipe())(t)
		fixture.Must(t, peer.Start())
		conn := accept(t, l)
		created(io.ReadFull(conn, make([]byte, window)))(t)
		write(t, conn, make([]byte, window))
		written := make(chan error, 1)
		go func() {
			_, err := conn.Write([]byte("beyond the window"))
			written <- err
		}()
		fixture.Must(t, peer.Process.Kill())
		_ = peer.Wait() // it reports the signal
		_, err := conn.Read(make([]byte, 1))
		on.wantReset(t, err, "read")
		on.wantReset(t, <-written, "write")
		fixture.Must(t, conn.Close())
	})
}

func TestDataOutlivesAPeerThatClosedAndExited(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		l := on.listen(t)
		fixture.Must(t, on.peer(t, l).Run())
		fixture.SameBytes(t, "the stream", created(io.ReadAll(accept(t, l)))(t), noise(1, window))
	})
}
