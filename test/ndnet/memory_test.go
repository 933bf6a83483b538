package ndnet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// transfer sends data from one end to the other.
func transfer(from, to net.Conn, data []byte) error {
	written := make(chan error, 1)
	go func() {
		_, err := from.Write(data)
		written <- err
	}()
	got := make([]byte, len(data))
	_, err := io.ReadFull(to, got)
	if err == nil && !bytes.Equal(got, data) {
		err = errors.New("the data changed")
	}
	return errors.Join(err, <-written)
}

// transports returns the targets of eachTransport, for tests in which they share
// one wait of some seconds.
func transports() (targets []target) {
	for _, on := range fixture.Targets() {
		if on.Strict || on.IsDevice() && on.Address.Is4() {
			targets = append(targets, target{on})
		}
	}
	return targets
}

func awaitSmallPools(t *testing.T, ends int) {
	t.Helper()
	fixture.Eventually(t, func() error {
		if each := int(ndnet.ReadStats().RegisteredBytes) / ends; each > 96<<10 {
			return fmt.Errorf("an idle end has %d registered bytes", each)
		}
		return nil
	})
}

func TestMemoryGoesBackAfterIdling(t *testing.T) {
	fixture.CheckLeaks(t)
	const pairsOfEach = 2
	var ends [][2]net.Conn
	for _, on := range transports() {
		for range pairsOfEach {
			client, server := on.pipe(t)
			ends = append(ends, [2]net.Conn{client, server})
		}
	}
	data := noise(1, window)
	before := ndnet.ReadStats().RegisteredBytes
	for i, end := range ends {
		fixture.Must(t, transfer(end[0], end[1], data))
		if i%2 == 0 { // on the others, one end has nothing to shrink
			fixture.Must(t, transfer(end[1], end[0], data))
		}
	}
	if grown := ndnet.ReadStats().RegisteredBytes - before; grown < window/2 {
		t.Fatalf("the pools have grown by only %d bytes", grown)
	}
	awaitSmallPools(t, 2*len(ends))
	for _, end := range ends {
		fixture.Must(t, transfer(end[0], end[1], data[:100_000]))
	}
}

func TestStreamsGoOnAtThePoolsCap(t *testing.T) { testCappedStreams(t, 2<<20) }

func TestStreamsGoOnWithTheLeastCap(t *testing.T) { testCappedStreams(t, 1) }

// Every end fills its peer's window before any reads, so all want buffers at once.
func testCappedStreams(t *testing.T, limit int) {
	eachTransport(t, func(t *testing.T, on target) {
		const smallBuffers = 34 << 10
		pairs, data := 8, noise(1, window)
		if on.IsDevice() {
			pairs, data = 2, data[:window/2] // small messages are slow under emulation
		}
		before := ndnet.ReadStats()
		l := created((&ndnet.ListenConfig{Provider: on.Provider, MaxPoolBytes: limit}).Listen(t.Context(), "tcp", on.anyPort()))(t)
		defer l.Close()
		var ends []net.Conn
		for range pairs {
			conn, err := (&ndnet.Dialer{Provider: on.Provider, MaxPoolBytes: limit}).DialContext(t.Context(), "tcp", l.Addr().String())
			ends = append(ends, guard(t, conn, err), accept(t, l))
		}
		var writes []func() error
		for _, conn := range ends {
			writes = append(writes, fixture.Go(t, func() error {
				_, err := conn.Write(data)
				return errors.Join(err, closeWrite(conn))
			}))
		}
		for _, written := range writes {
			fixture.Must(t, written())
		}
		now := ndnet.ReadStats()
		if used := int(now.RegisteredBytes - before.RegisteredBytes); used > max(limit, len(ends)*smallBuffers+os.Getpagesize()*pairs) {
			t.Errorf("%d ends have registered %d bytes", len(ends), used)
		}
		if now.BufferShortages == before.BufferShortages {
			t.Error("no shortage was counted")
		}
		for _, conn := range ends {
			fixture.SameBytes(t, "the stream", created(io.ReadAll(conn))(t), data)
		}
	})
}

func TestStatsFollowAConnection(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		before := ndnet.ReadStats()
		conn, peer := on.rawPipe(t, &ndnet.ListenConfig{Provider: on.Provider})
		stall := func() {
			fixture.Must(t, conn.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
			_, err := conn.Write(make([]byte, window))
			wantError(t, err, "write", os.ErrDeadlineExceeded, nd.IOTimeout)
		}
		await := func(what string, reached func(ndnet.Stats) bool, try func()) {
			t.Helper()
			fixture.Eventually(t, func() error {
				try()
				if now := ndnet.ReadStats(); !reached(now) {
					return fmt.Errorf("%s: %+v, after %+v", what, now, before)
				}
				return nil
			})
		}
		await("without credits", func(s ndnet.Stats) bool {
			return s.Connections == 1 && s.Established == before.Established+1 && s.RegisteredBytes > 0 &&
				s.CreditStalls > before.CreditStalls && s.WindowStalls == before.WindowStalls
		}, stall)

		peer.receive()
		peer.send(grant(1)) // for the rest of its window
		await("without a window", func(s ndnet.Stats) bool { return s.WindowStalls > before.WindowStalls }, stall)

		fixture.Must(t, conn.Close())
		await("closing", func(s ndnet.Stats) bool { return s.Connections == 1 && s.Closing == 1 }, func() {})
		fixture.Must(t, peer.connector.Disconnect(fixture.Context(t)))
		await("closed", func(s ndnet.Stats) bool {
			return s.Connections == 0 && s.Closing == 0 && s.RegisteredBytes == 0 && s.LossyCloses == before.LossyCloses+1
		}, func() {})
	})
}

// The program may be slow to notice that the peer has closed.
func TestEndedConnectionGivesItsBuffersBack(t *testing.T) {
	fixture.CheckLeaks(t)
	var servers []net.Conn
	data := noise(1, window)
	for _, on := range transports() {
		client, server := on.pipe(t)
		fixture.Must(t, transfer(client, server, data))
		write(t, client, []byte("unread"))
		fixture.Must(t, client.Close())
		servers = append(servers, server)
	}
	awaitSmallPools(t, len(servers))
	for _, server := range servers {
		fixture.Equal(t, "the rest", string(created(io.ReadAll(server))(t)), "unread")
	}
}
