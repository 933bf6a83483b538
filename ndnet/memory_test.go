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
	l, err := Listen("127.0.0.1:0")
	must(t, err)
	defer l.Close()
	dialed, err := Dial(t.Context(), l.Addr().String())
	must(t, err)
	t.Cleanup(func() { dialed.Close() })
	accepted, err := l.Accept()
	must(t, err)
	t.Cleanup(func() { accepted.Close() })
	must(t, dialed.SetDeadline(time.Now().Add(time.Minute)))
	must(t, accepted.SetDeadline(time.Now().Add(time.Minute)))
	return dialed.(*conn), accepted.(*conn)
}

// held returns the sizes of c's posted and of its queued buffers.
func held(c *conn) (posted, queued int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, b := range c.in.posted {
		posted += b.order.size()
	}
	for b := c.in.first; b != nil; b = b.next {
		queued += b.order.size()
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

func TestReceivesFollowTheWrites(t *testing.T) {
	client, server := pipe(t)
	transfer(t, client, server, 4*window)
	if posted, _ := held(server); posted != receiveDepth*maxOrder.size() {
		t.Errorf("%d bytes are posted after a large Write, want the most", posted)
	}
	for range 2*shrinkInterval + receiveDepth {
		transfer(t, client, server, 1)
	}
	if posted, _ := held(server); posted != receiveDepth*minOrder.size() {
		t.Errorf("%d bytes are posted after many small Writes, want the least", posted)
	}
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
	pool := &client.hub.conns.pool
	pool.mu.Lock()
	pool.adapter = closed
	pool.mu.Unlock()
	transfer(t, client, server, 3*window)
	if posted, _ := held(server); posted != receiveDepth*minOrder.size() {
		t.Errorf("%d bytes are posted, so registration did not fail", posted)
	}
}

func TestPoolShrinksAfterAPeak(t *testing.T) {
	keeper, _ := pipe(t)
	pool := &keeper.hub.conns.pool
	const peak = 32 << 20
	var buffers []*buffer
	for range peak >> maxOrder {
		b, err := pool.get(maxOrder)
		must(t, err)
		buffers = append(buffers, b)
	}
	for _, b := range buffers {
		pool.put(b)
	}
	must(t, keeper.Close())
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if kept := len(pool.free[maxOrder]) << maxOrder; kept > peak/8 {
		t.Errorf("the pool keeps %d bytes of %d", kept, peak)
	}
}
