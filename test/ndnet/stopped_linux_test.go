package ndnet

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func start(t *testing.T, peer *exec.Cmd) {
	t.Helper()
	fixture.Must(t, peer.Start())
	t.Cleanup(func() { kill(peer) })
}

func kill(peer *exec.Cmd) {
	_ = peer.Process.Kill() // it may have exited
	_ = peer.Wait()         // it reports the signal
}

func stop(t *testing.T, peer *exec.Cmd) {
	t.Helper()
	fixture.Must(t, peer.Process.Signal(syscall.SIGSTOP))
	fixture.Must(t, unix.Waitid(unix.P_PID, peer.Process.Pid, new(unix.Siginfo), unix.WSTOPPED, nil))
}

// A stoppedPeer is a process that was stopped with nothing unconfirmed.
type stoppedPeer struct {
	*exec.Cmd
	read bytes.Buffer
}

func (on target) stoppedPeer(t *testing.T) (net.Conn, *stoppedPeer) {
	t.Helper()
	l := on.listen(t)
	peer := &stoppedPeer{Cmd: on.peer(t, l, "greet")}
	peer.Stdout = &peer.read
	start(t, peer.Cmd)
	conn := accept(t, l)
	write(t, conn, []byte{1})
	created(conn.Read(make([]byte, 1)))(t)
	stop(t, peer.Cmd)
	return conn, peer
}

// resumeAndRead returns what the peer reads before a clean end of the stream.
func (p *stoppedPeer) resumeAndRead(t *testing.T) string {
	t.Helper()
	fixture.Must(t, errors.Join(p.Process.Signal(syscall.SIGCONT), p.Wait()))
	return p.read.String()
}

func TestIdleCloseDoesNotWaitForAStoppedPeer(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		conn, peer := on.stoppedPeer(t)
		fixture.Must(t, fixture.Go(t, conn.Close)())
		fixture.Equal(t, "the stream", peer.resumeAndRead(t), "")
	})
}

func TestCloseDeliversToAStoppedPeer(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		conn, peer := on.stoppedPeer(t)
		write(t, conn, []byte("data"))
		fixture.Must(t, conn.Close())
		fixture.Equal(t, "the stream", peer.resumeAndRead(t), "data")
	})
}

func TestCloseInBackgroundDelivers(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		conn, peer := on.stoppedPeer(t)
		fixture.Must(t, conn.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
		data := noise(1, window)
		n, _ := conn.Write(data) // it uses up the credits
		fixture.Must(t, conn.Close())
		fixture.SameBytes(t, "the stream", []byte(peer.resumeAndRead(t)), data[:n])
	})
}

func TestHTTPShutdownWithAStoppedClient(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		l := on.listen(t)
		server := &http.Server{Handler: http.NotFoundHandler()}
		served := fixture.Go(t, func() error { return server.Serve(l) })
		peer := on.peer(t, l, "get")
		created(peer.StdinPipe())(t)
		output := created(peer.StdoutPipe())(t)
		start(t, peer)
		created(bufio.NewReader(output).ReadString('\n'))(t)
		stop(t, peer)
		fixture.Must(t, fixture.Go(t, func() error { return server.Shutdown(context.Background()) })())
		if err := served(); !errors.Is(err, http.ErrServerClosed) {
			t.Fatal(err)
		}
	})
}

// The raw peer stands for a stopped server: it takes the request, and confirms nothing.
func TestHTTPClientTimeoutIsNotHeldUpByClose(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		peer, closed := newRawPeer(t, on), make(chan error, 1)
		address := peer.listen()
		dialer := &ndnet.Dialer{Provider: on.Provider}
		var conn net.Conn
		dialed := fixture.Go(t, func() (err error) {
			conn, err = dialer.DialContext(t.Context(), "tcp", address)
			return err
		})
		peer.accept(rawHello)
		fixture.Must(t, dialed())
		dial := func(context.Context, string, string) (net.Conn, error) { return watchedConn{conn, closed}, nil }
		client := &http.Client{Timeout: 200 * time.Millisecond, Transport: &http.Transport{DialContext: dial}}
		response, err := client.Post("http://peer/", "text/plain", strings.NewReader("body"))
		if err == nil {
			response.Body.Close()
		}
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("the request returned %v", err)
		}
		fixture.Must(t, <-closed) // one that had waited would have failed
	})
}

// A watchedConn reports the outcome of its one Close.
type watchedConn struct {
	net.Conn
	closed chan<- error
}

func (c watchedConn) Close() error {
	err := c.Conn.Close()
	c.closed <- err
	return err
}
