package ndnet

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// window is what the manual promises that a peer holds unread.
const window = 1 << 20

// overflow is more than the window, a ring and the buffers of two sockets hold.
const overflow = 64 << 20

func TestConn(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		l := on.listen(t)
		nettest.TestConn(t, func() (client, server net.Conn, stop func(), err error) {
			if client, err = on.dialer().DialContext(fixture.Context(t), "tcp", l.Addr().String()); err == nil {
				server, err = l.Accept()
			}
			return client, server, func() { client.Close(); server.Close() }, err
		})
	})
}

// inPieces calls step with pieces of data whose sizes cross every buffer size.
func inPieces(data []byte, seed uint64, step func([]byte) (int, error)) error {
	for random := rand.New(rand.NewPCG(seed, 0)); len(data) > 0; {
		n, err := step(data[:min(len(data), 1<<random.IntN(20)+random.IntN(3)-1)])
		if data = data[n:]; err != nil {
			return err
		}
	}
	return nil
}

func TestBothWaysAtOnce(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		client, server := on.pipe(t)
		up, down := noise(1, 6*window), noise(2, 6*window)
		gotUp, gotDown := make([]byte, len(up)), make([]byte, len(down))
		done := make(chan error)
		go func() { done <- inPieces(up, 1, client.Write) }()
		go func() { done <- inPieces(down, 2, server.Write) }()
		go func() { done <- inPieces(gotUp, 3, server.Read) }()
		go func() { done <- inPieces(gotDown, 4, client.Read) }()
		fixture.Must(t, errors.Join(<-done, <-done, <-done, <-done))
		fixture.SameBytes(t, "to the server", gotUp, up)
		fixture.SameBytes(t, "to the client", gotDown, down)
	})
}

// fill writes until that blocks, and returns how much of data the connection has taken.
func fill(t *testing.T, conn net.Conn, data []byte) (total int) {
	t.Helper()
	for {
		fixture.Must(t, conn.SetWriteDeadline(time.Now().Add(20*time.Millisecond)))
		n, err := conn.Write(data[total:])
		if total += n; !errors.Is(err, os.ErrDeadlineExceeded) || !os.IsTimeout(err) || errors.Is(err, syscall.ETIMEDOUT) {
			t.Fatalf("after %d bytes that nobody reads, Write returned %v", total, err)
		}
		if n == 0 {
			fixture.Must(t, conn.SetWriteDeadline(time.Now().Add(fixture.Patience)))
			return total
		}
	}
}

// endless is more than a connection takes, and is cheap to make.
var endless = sync.OnceValue(func() []byte { return bytes.Repeat(noise(1, 1<<16+1), overflow>>16) })

func TestWriterStopsAndResumes(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		client, server := on.pipe(t)
		data := endless()
		write(t, client, data[:window])
		taken := window + fill(t, client, data[window:])
		if on.usesCredits() && taken != window {
			t.Fatalf("%d bytes were taken, for a window of %d", taken, window)
		}
		written := fixture.Go(t, func() error {
			_, err := client.Write(data[taken:][:window])
			return errors.Join(err, client.Close())
		})
		got, err := io.ReadAll(server)
		fixture.Must(t, errors.Join(err, written()))
		fixture.SameBytes(t, "the stream", got, data[:taken+window])
	})
}

func TestCloseDeliversWithoutWaitingForRead(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		l := on.listen(t)
		client, data := on.dial(t, l.Addr().String()), noise(1, window)
		write(t, client, data)
		fixture.Must(t, client.Close())

		server := accept(t, l)
		_, err := server.Write(endless()) // some may cross the news of the Close
		wantError(t, err, "write", syscall.EPIPE, nd.ConnectionDisconnected, "peer has closed")
		got, err := io.ReadAll(server)
		fixture.Must(t, err)
		fixture.SameBytes(t, "the stream", got, data)
		fixture.Must(t, server.Close())
	})
}

func TestCloseRightAfterDial(t *testing.T) {
	eachPath(t, func(t *testing.T, on target) {
		l := on.listen(t)
		for range 20 {
			fixture.Must(t, on.dial(t, l.Addr().String()).Close())
			if _, err := accept(t, l).Read(make([]byte, 1)); err != io.EOF { //nolint:errorlint // it must not be wrapped
				t.Fatalf("got %v, want io.EOF", err)
			}
		}
	})
}

func TestServerMaySpeakFirst(t *testing.T) {
	eachPath(t, func(t *testing.T, on target) {
		const clients = 20
		l, done := on.listen(t), make(chan error, clients)
		go func() {
			for range clients {
				conn, err := l.Accept()
				if err == nil {
					_, err = io.WriteString(conn, "banner")
					err = errors.Join(err, conn.Close())
				}
				done <- err
			}
		}()
		for range clients {
			got, err := io.ReadAll(on.dial(t, l.Addr().String()))
			fixture.Must(t, errors.Join(err, <-done))
			fixture.Equal(t, "the stream", string(got), "banner")
		}
	})
}

func TestCloseWrite(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		client, server := on.pipe(t)
		write(t, client, []byte("question"))
		fixture.Must(t, closeWrite(client))
		_, err := client.Write([]byte("more"))
		wantError(t, err, "write", syscall.EPIPE, nd.ConnectionDisconnected, "CloseWrite")
		got, err := io.ReadAll(server)
		fixture.Must(t, err)
		fixture.Equal(t, "the question", string(got), "question")

		answer, done := noise(1, 3*window), make(chan error, 1) // needs credit from the finished side
		go func() {
			_, err := server.Write(answer)
			done <- errors.Join(err, closeWrite(server))
		}()
		got, err = io.ReadAll(client)
		fixture.Must(t, errors.Join(err, <-done))
		fixture.SameBytes(t, "the answer", got, answer)
	})
}

func TestCloseEndsEveryCall(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		client, server := on.pipe(t)
		read, written := make(chan error, 1), make(chan error, 1)
		go func() {
			_, err := client.Read(make([]byte, 1))
			read <- err
		}()
		go func() {
			_, err := client.Write(endless())
			written <- err
		}()
		_, err := server.Read(make([]byte, 1))
		fixture.Must(t, errors.Join(err, client.Close()))
		wantError(t, <-read, "read", net.ErrClosed, nd.InvalidHandle)
		wantError(t, <-written, "write", net.ErrClosed, nd.InvalidHandle)
		wantError(t, client.Close(), "close", net.ErrClosed, nd.InvalidHandle)
		wantError(t, closeWrite(client), "close", net.ErrClosed, nd.InvalidHandle)
		wantError(t, client.SetDeadline(time.Time{}), "set", net.ErrClosed, nd.InvalidHandle)
	})
}

func TestConcurrentWritesDoNotInterleave(t *testing.T) {
	eachPath(t, func(t *testing.T, on target) {
		const writers, size = 4, window / 2
		client, server := on.pipe(t)
		done := make(chan error, writers)
		for i := range byte(writers) {
			go func() {
				_, err := client.Write(bytes.Repeat([]byte{i}, size))
				done <- err
			}()
		}
		got := make([]byte, size)
		for range writers {
			_, err := io.ReadFull(server, got)
			fixture.Must(t, errors.Join(err, <-done))
			fixture.Equal(t, "bytes of one writer", bytes.Count(got, got[:1]), size)
		}
	})
}

func TestReadAndWriteDoNotAllocate(t *testing.T) {
	eachPath(t, func(t *testing.T, on target) {
		client, server := on.pipe(t)
		echoed := make(chan error, 1)
		go func() {
			_, err := io.Copy(server, server)
			echoed <- err
		}()
		for _, size := range []int{64, 100_000} {
			message := make([]byte, size)
			roundTrip := func() {
				write(t, client, message)
				_, err := io.ReadFull(client, message)
				fixture.Must(t, err)
			}
			for range 40 { // the pool grows at first
				roundTrip()
			}
			fixture.Equal(t, "allocations", testing.AllocsPerRun(100, roundTrip), 0)
		}
		fixture.Must(t, errors.Join(closeWrite(client), <-echoed))
	})
}
