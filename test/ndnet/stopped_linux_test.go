package ndnet

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// stop waits until each of the peer's connections is ready, and stops its process.
func (p peer) stop(t *testing.T, connections int) {
	t.Helper()
	for range connections {
		p.readLine(t)
	}
	fixture.Must(t, p.Process.Signal(syscall.SIGSTOP))
	fixture.Must(t, unix.Waitid(unix.P_PID, p.Process.Pid, new(unix.Siginfo), unix.WSTOPPED, nil))
}

// stoppedReader returns a connection to a stopped process that has heard nothing on it.
func (on target) stoppedReader(t *testing.T) (net.Conn, peer) {
	t.Helper()
	l := on.listen(t)
	reader := on.startPeer(t, l, "copy", 1)
	conn := accept(t, l)
	reader.stop(t, 1)
	return conn, reader
}

// resumeAndRead returns what the peer reads before a clean end of the stream.
func (p peer) resumeAndRead(t *testing.T) (read []byte) {
	t.Helper()
	fixture.Must(t, p.Process.Signal(syscall.SIGCONT))
	fixture.Must(t, fixture.Go(t, func() (err error) {
		read, err = io.ReadAll(p.output)
		return errors.Join(err, p.Wait())
	})())
	return read
}

func TestCloseDeliversToAStoppedPeer(t *testing.T) {
	eachPath(t, func(t *testing.T, on target) {
		conn, reader := on.stoppedReader(t)
		write(t, conn, []byte("data"))
		fixture.Must(t, fixture.Go(t, conn.Close)())
		fixture.Equal(t, "the stream", string(reader.resumeAndRead(t)), "data")
	})
}

func TestCloseDeliversWhatATimedOutWriteHasTaken(t *testing.T) {
	eachPath(t, func(t *testing.T, on target) {
		conn, reader := on.stoppedReader(t)
		taken := fill(t, conn, endless())
		fixture.Must(t, conn.Close())
		fixture.SameBytes(t, "the stream", reader.resumeAndRead(t), endless()[:taken])
	})
}

// The pause outlasts iwarp's wait for the peer to close its half. The targets share it.
func TestPeerThatPausesAfterOurCloseGetsAll(t *testing.T) {
	test := func(t *testing.T, on target) {
		const size, pause = 540_000, 6 * time.Second
		conn, reader := on.stoppedReader(t)
		fixture.Must(t, conn.SetWriteDeadline(time.Now().Add(500*time.Millisecond)))
		taken, _ := conn.Write(endless()[:size]) // A ring or the credits may run out.
		fixture.Must(t, conn.Close())
		time.Sleep(pause)
		fixture.SameBytes(t, "the stream", reader.resumeAndRead(t), endless()[:taken])
	}
	t.Parallel()
	for _, on := range besideTCP() {
		t.Run(on.Name, func(t *testing.T) {
			t.Parallel()
			test(t, on)
		})
	}
	t.Run("plain", func(t *testing.T) {
		t.Parallel()
		onPlainTCP(t, test)
	})
}

// stoppedConnections are so many that a Close which waited some seconds for each would count as a hang.
func (on target) stoppedConnections() int {
	if on.IsDevice() { // connecting is slow under emulation
		return 3
	}
	return 25
}

func TestHTTPShutdownWithStoppedClients(t *testing.T) {
	eachBesideTCP(t, func(t *testing.T, on target) {
		l, connections := on.listen(t), on.stoppedConnections()
		server := &http.Server{Handler: http.NotFoundHandler()}
		served := fixture.Go(t, func() error { return server.Serve(l) })
		on.startPeer(t, l, "get and hang", connections).stop(t, connections)
		fixture.Must(t, fixture.Go(t, func() error { return server.Shutdown(context.Background()) })())
		if err := served(); !errors.Is(err, http.ErrServerClosed) {
			t.Fatal(err)
		}
	})
}

// The server is the end that has dialed, which HTTP does not see.
func TestHTTPClientTimesOutOnAStoppedServer(t *testing.T) {
	eachBesideTCP(t, func(t *testing.T, on target) {
		l, connections := on.listen(t), on.stoppedConnections()
		server := on.startPeer(t, l, "hang", connections)
		var clients []*http.Client
		for range connections {
			clients = append(clients, clientOn(accept(t, l)))
		}
		server.stop(t, connections)
		fixture.Must(t, fixture.Go(t, func() error {
			for _, client := range clients {
				client.Timeout = 5 * time.Millisecond
				response, err := client.Post("http://peer/", "text/plain", strings.NewReader("body"))
				if err == nil {
					return errors.Join(errors.New("a stopped server has answered"), response.Body.Close())
				} else if !errors.Is(err, context.DeadlineExceeded) {
					return err
				}
			}
			return nil
		})())
	})
}

// Were there no room for the news of the Close, an exit would turn the end of the stream into a reset.
func TestCloseFindsRoomInAFullRing(t *testing.T) {
	eachOf(t, targetsThat(func(on target) bool { return on.Name == "shm" }), func(t *testing.T, on target) {
		fits := 0
		first, _ := on.stoppedReader(t)
		for err := error(nil); err == nil; fits++ {
			fixture.Must(t, first.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
			_, err = first.Write([]byte{1})
		}
		second, reader := on.stoppedReader(t)
		for range fits - 1 {
			write(t, second, []byte{1})
		}
		fixture.Must(t, errors.Join(closeWrite(second), second.Close()))
		fixture.Equal(t, "the Closes that depend on this process", ndnet.ReadStats().Closing, 0)
		fixture.Equal(t, "the bytes", len(reader.resumeAndRead(t)), fits-1)
	})
}

func TestStatsCountACloseThatLosesBytes(t *testing.T) {
	eachOf(t, targetsThat(func(on target) bool { return on.Name == "shm" }), func(t *testing.T, on target) {
		conn, reader := on.stoppedReader(t)
		before := ndnet.ReadStats()
		written := fixture.Go(t, func() error {
			_, err := conn.Write(endless())
			return err
		})
		awaitStats(t, func(now ndnet.Stats) bool { return now.WindowStalls > before.WindowStalls })
		fixture.Must(t, conn.Close())
		wantError(t, written(), "write", net.ErrClosed, nd.InvalidHandle)
		awaitStats(t, func(now ndnet.Stats) bool { return now.Connections == 1 && now.Closing == 1 })
		reader.kill()
		awaitStats(t, func(now ndnet.Stats) bool { return now.Closing == 0 && now.LossyCloses == before.LossyCloses+1 })
	})
}
