package ndnet

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"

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

func awaitSmallPools(t *testing.T, ends int) {
	t.Helper()
	fixture.Eventually(t, func() error {
		if each := int(ndnet.ReadStats().RegisteredBytes) / ends; each > 96<<10 {
			return fmt.Errorf("an idle end has %d registered bytes", each)
		}
		return nil
	})
}

// The targets share one wait of some seconds.
func TestMemoryGoesBackAfterIdling(t *testing.T) {
	fixture.CheckLeaks(t)
	const pairsOfEach = 2
	var ends [][2]net.Conn
	for _, on := range targetsThat(target.isPath) {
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
	eachPath(t, func(t *testing.T, on target) {
		const smallBuffers = 34 << 10
		pairs, data := 8, noise(1, window)
		if on.IsDevice() {
			pairs, data = 2, data[:window/2] // small messages are slow under emulation
		}
		before := ndnet.ReadStats()
		config, dialer := on.config(), on.dialer()
		config.MaxPoolBytes, dialer.MaxPoolBytes = limit, limit
		l := created(config.Listen(t.Context(), "tcp", on.anyPort()))(t)
		defer l.Close()
		var ends []net.Conn
		for range pairs {
			conn, err := dialer.DialContext(t.Context(), "tcp", l.Addr().String())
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
		fixture.Eventually(t, func() error { // A Write returns once a socket has its bytes, before the peer needs buffers.
			if ndnet.ReadStats().BufferShortages == before.BufferShortages {
				return errors.New("no shortage was counted")
			}
			return nil
		})
		now := ndnet.ReadStats()
		if used := int(now.RegisteredBytes - before.RegisteredBytes); used > max(limit, len(ends)*smallBuffers+os.Getpagesize()*pairs) {
			t.Errorf("%d ends have registered %d bytes", len(ends), used)
		}
		for _, conn := range ends {
			fixture.SameBytes(t, "the stream", created(io.ReadAll(conn))(t), data)
		}
	})
}

func awaitStats(t *testing.T, reached func(ndnet.Stats) bool) {
	t.Helper()
	fixture.Eventually(t, func() error {
		if now := ndnet.ReadStats(); !reached(now) {
			return fmt.Errorf("the statistics stay at %+v", now)
		}
		return nil
	})
}

func TestStatsFollowAConnection(t *testing.T) {
	eachPath(t, func(t *testing.T, on target) {
		before := ndnet.ReadStats()
		conn, peer := on.rawPipe(t)
		written := fixture.Go(t, func() error {
			_, err := conn.Write(make([]byte, window))
			return err
		})
		awaitStats(t, func(now ndnet.Stats) bool {
			return now.Connections == 1 && now.Established == before.Established+1 && now.RegisteredBytes > 0 &&
				now.CreditStalls > before.CreditStalls && now.WindowStalls == before.WindowStalls
		})
		peer.receive()
		peer.send(grant(1)) // for the rest of its window
		awaitStats(t, func(now ndnet.Stats) bool { return now.WindowStalls > before.WindowStalls })

		fixture.Must(t, conn.Close())
		wantError(t, written(), "write", net.ErrClosed, nd.InvalidHandle)
		_ = peer.connector.Disconnect(fixture.Context(t)) // unless the other end has
		awaitStats(t, func(now ndnet.Stats) bool {
			return now.Connections == 0 && now.Closing == 0 && now.RegisteredBytes == 0
		})
	})
}

func TestStatsOfAStalledConnection(t *testing.T) {
	eachPath(t, func(t *testing.T, on target) {
		client, server := on.pipe(t)
		before := ndnet.ReadStats()
		written := fixture.Go(t, func() error {
			_, err := client.Write(endless())
			return err
		})
		fixture.Eventually(t, func() error {
			writer, _ := ndnet.StatsOf(tls.Client(client, nil))
			reader, _ := ndnet.StatsOf(server)
			if writer.Waits != "a Write waits for the peer to Read" || reader.Waits != "" || reader.Unread < window {
				return fmt.Errorf("the writer is at %+v, and the reader at %+v", writer, reader)
			}
			return nil
		})
		if ndnet.ReadStats().WindowStalls == before.WindowStalls {
			t.Error("no stall was counted")
		}
		if reader, _ := ndnet.StatsOf(server); reader.Unread > 2*window {
			t.Errorf("the reader holds %d bytes", reader.Unread)
		}
		fixture.Must(t, client.Close())
		wantError(t, written(), "write", net.ErrClosed, nd.InvalidHandle)
	})
}

// The program may be slow to notice that the peer has closed.
func TestEndedConnectionGivesItsBuffersBack(t *testing.T) {
	fixture.CheckLeaks(t)
	var servers []net.Conn
	data := noise(1, window)
	for _, on := range targetsThat(target.isPath) {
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
