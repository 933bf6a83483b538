package ndnet

import (
	"io"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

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
		peer := on.peer(t, l, "write")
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
		if err := conn.Close(); err != nil { // unless the peer had confirmed
			on.wantReset(t, err, "close")
		}
	})
}

func TestDataOutlivesAPeerThatClosedAndExited(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		l := on.listen(t)
		fixture.Must(t, on.peer(t, l, "write").Run())
		fixture.SameBytes(t, "the stream", created(io.ReadAll(accept(t, l)))(t), noise(1, window))
	})
}
