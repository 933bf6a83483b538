package ndnet

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
)

// These tests look inside. Those of the behaviour are in test/ndnet.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pipe(t *testing.T) (client, server *conn) {
	t.Helper()
	options := []adapter.Option{adapter.WithStrict(true)} // which also give the test an adapter of its own
	l, err := (&ListenConfig{Options: options}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	dialed, err := (&Dialer{Options: options}).DialContext(t.Context(), "tcp", l.Addr().String())
	must(t, err)
	t.Cleanup(func() { dialed.Close() })
	accepted, err := l.Accept()
	must(t, err)
	t.Cleanup(func() { accepted.Close() })
	must(t, dialed.SetDeadline(time.Now().Add(time.Minute)))
	must(t, accepted.SetDeadline(time.Now().Add(time.Minute)))
	return dialed.(*handle).conn, accepted.(*handle).conn
}

// held returns the sizes of c's posted and of its queued buffers.
func held(c *conn) (posted, queued int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, b := range c.in.posted {
		posted += b.order.size()
	}
	for b := c.in.first; b != nil; b = b.next {
		queued += len(b.bytes) - headerSize
	}
	return posted, queued
}

func transfer(t *testing.T, from, to *conn, size int) {
	t.Helper()
	sent, got := make([]byte, size), make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	written := make(chan error)
	go func() {
		_, err := from.Write(sent)
		written <- err
	}()
	_, err := io.ReadFull(to, got)
	must(t, <-written)
	must(t, err)
	if !bytes.Equal(got, sent) {
		t.Fatal("the data changed")
	}
}

// review runs c's review ahead of its time.
func review(c *conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.review()
}

func awaitPosted(t *testing.T, c *conn, want order) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		if posted, _ := held(c); posted == receiveDepth*want.size() {
			return
		} else if time.Since(start) > time.Minute {
			t.Fatalf("%d bytes are posted, want %d", posted, receiveDepth*want.size())
		}
	}
}

func TestReceivesFollowTheWrites(t *testing.T) {
	client, server := pipe(t)
	transfer(t, client, server, 4*window)
	awaitPosted(t, server, maxOrder)
	review(server)
	transfer(t, client, server, 32<<10) // which half of the Receives are to hold
	review(server)
	awaitPosted(t, server, 12)
	review(server)
	awaitPosted(t, server, minOrder)
	transfer(t, client, server, 4*window)
}

func TestSmallMessagesArePacked(t *testing.T) {
	client, server := pipe(t)
	transfer(t, client, server, window) // so that each message lands in a large buffer
	const count = 2000
	for range count {
		_, err := client.Write([]byte{1})
		must(t, err)
	}
	must(t, client.Close())
	if _, queued := held(server); queued < count || queued > maxOrder.size() {
		t.Errorf("%d unread bytes take %d", count, queued)
	}
}

func TestStreamGoesOnWhenNoMoreCanBeRegistered(t *testing.T) {
	client, server := pipe(t)
	closed, err := adapter.Open(netip.MustParseAddr("127.0.0.1"))
	must(t, err)
	must(t, closed.Close())
	pool := &client.group.pool
	pool.mu.Lock()
	pool.adapter = closed
	pool.mu.Unlock()
	transfer(t, client, server, 3*window)
	if posted, _ := held(server); posted != receiveDepth*minOrder.size() {
		t.Errorf("%d bytes are posted, so registration did not fail", posted)
	}
}

func openPool(t *testing.T, limit int) *pool {
	t.Helper()
	a, err := adapter.Open(netip.MustParseAddr("127.0.0.1"))
	must(t, err)
	p := &pool{adapter: a, limit: limit}
	t.Cleanup(func() {
		p.close()
		a.Close()
	})
	return p
}

func (p *pool) registered() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.small + p.large
}

// cycle takes count buffers, gives them back, and returns the payload that they held.
func cycle(t *testing.T, p *pool, o order, count int) (size int) {
	t.Helper()
	for range count {
		b, err := p.get(o)
		must(t, err)
		defer p.put(b)
		size += b.order.size()
	}
	return size
}

func TestPoolKeepsOnlyWhatIsNeeded(t *testing.T) {
	p := openPool(t, 0)
	cycle(t, p, maxOrder, 100*maxOrder.buffersPerSlab())
	p.sweep()
	cycle(t, p, maxOrder, 1)
	p.sweep()
	if kept := p.registered(); kept > maxOrder.slabSize() {
		t.Errorf("the pool keeps %d bytes for one buffer", kept)
	}
	p.sweep()
	if kept := p.registered(); kept != 0 {
		t.Errorf("an unused pool keeps %d bytes", kept)
	}
}

func TestPoolMakesRoomForNewConnections(t *testing.T) {
	const limit, conns = 4 << 20, 100
	p := openPool(t, limit)
	p.reserveFor(4) // which may hold 100 buffers
	if size := cycle(t, p, maxOrder, 100); size < limit/2 || p.registered() > limit {
		t.Fatalf("the pool lent %d bytes and registered %d, with a limit of %d", size, p.registered(), limit)
	}
	p.reserveFor(conns)
	for range 3 {
		p.sweep()
		cycle(t, p, maxOrder, conns*(receiveDepth+sendDepth))
	}
	if p.registered() > limit {
		t.Errorf("the pool stays at %d bytes, with a limit of %d", p.registered(), limit)
	}
}
