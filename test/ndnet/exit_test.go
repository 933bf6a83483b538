package ndnet

import (
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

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
	eachPath(t, func(t *testing.T, on target) {
		l := on.listen(t)
		peer := on.startPeer(t, l, "write and hang", 1, 1, window)
		conn := accept(t, l)
		created(io.ReadFull(conn, make([]byte, window)))(t)
		write(t, conn, make([]byte, window))
		written := fixture.Go(t, func() error {
			_, err := conn.Write(endless())
			return err
		})
		peer.kill()
		_, err := conn.Read(make([]byte, 1))
		on.wantReset(t, err, "read")
		on.wantReset(t, written(), "write")
		fixture.Must(t, conn.Close())
	})
}

// A slowReader keeps the writer's buffers full.
type slowReader struct{ io.Reader }

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(500 * time.Microsecond)
	return r.Reader.Read(p[:min(len(p), 64<<10)])
}

func TestBytesOutliveTheirWriter(t *testing.T) {
	eachBesideTCP(t, func(t *testing.T, on target) {
		l := on.listen(t)
		for _, role := range []string{"write", "write and exit"} {
			for count, size := range map[int]int{10: 100, 4: 1 << 20} {
				peer := on.startPeer(t, l, role, 1, count, size)
				if size == 100 {
					peer.awaitExit(t)
				}
				got, err := io.ReadAll(slowReader{accept(t, l)})
				want := noise(1, count*size)
				switch {
				case role == "write":
					fixture.Must(t, err)
				case !on.isTCP():
					on.wantReset(t, err, "read")
				}
				if err != nil && size > 100 && on.Transport == fixture.DeviceIWARP { // whose socket the credits may reset
					want = want[:min(len(got), len(want))]
				}
				fixture.SameBytes(t, fmt.Sprintf("the stream of %q, %d times", role, count), got, want)
			}
		}
	})
}

// fillAndExit reports the bytes of the Writes that have succeeded before one blocks.
func fillAndExit(conn net.Conn, _ []int) error {
	const size = 20_000
	data, began := endless(), time.Now()
	for total := 0; ; total += size {
		_ = conn.SetWriteDeadline(time.Now().Add(100 * time.Millisecond)) // it is open
		if _, err := conn.Write(data[total:][:size]); err != nil {
			report(total, time.Since(began))
			os.Exit(0)
		}
	}
}

func TestBytesOutliveAWriterThatFilledEveryBuffer(t *testing.T) {
	eachBesideTCP(t, func(t *testing.T, on target) {
		l := on.listen(t)
		peer := on.startPeer(t, l, "fill and exit", 1)
		written := peer.readReport(t, "bytes written")
		peer.awaitExit(t)
		got := make([]byte, written)
		created(io.ReadFull(accept(t, l), got))(t)
		fixture.SameBytes(t, "the stream", got, endless()[:written])
	})
}

func TestPeerThatClosesAndExitsAtOnceIsNoReset(t *testing.T) {
	eachPath(t, func(t *testing.T, on target) {
		l := on.listen(t)
		peer := on.startPeer(t, l, "read a byte", 1)
		conn := accept(t, l)
		write(t, conn, []byte{1})
		peer.awaitExit(t)
		fixture.Equal(t, "the stream", readAll(t, conn), "")
		fixture.Must(t, conn.Close())
	})
}
