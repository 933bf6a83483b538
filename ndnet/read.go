package ndnet

import (
	"cmp"
	"io"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	receiveDepth = 16
	window       = 1 << 20
	// unreadOrder is the least order of a buffer for unread bytes.
	unreadOrder = minOrder + 1
	// demandOrder is that of the buffers that are supplied on demand.
	demandOrder order = 15
)

func (g *connGroup) hello() hello {
	if g.receivesOnDemand {
		return hello{receives: receiveDepth, order: demandOrder, window: window, mode: onDemand}
	}
	return hello{receives: receiveDepth, order: minOrder, window: window}
}

// inbound is the receiving half of a connection.
type inbound struct {
	posted   [receiveDepth]*buffer // a ring that is always full, or else always empty
	messages uint64                // that have arrived
	order    order                 // for the next Receive
	wish     order                 // the highest since the last review

	first, last  *buffer // with unread payload
	unread       int
	finished     bool // the peer will write no more
	isPeerClosed bool // nor read
	isShut       bool // by CloseRead

	// A small payload goes straight to a Read that is blocked. These are its buffer,
	// and how much of that is filled.
	blockedRead []byte
	delivered   int

	owed   header // what the next message gives back
	streak uint   // messages since this side last wrote, or went to sleep in a Read

	// These two are also used without the lock, by supply.
	supplied atomic.Uint64 // counts its buffers
	isFull   atomic.Bool   // a window's worth is unread
}

func (c *conn) startReceiving() (err error) {
	c.in.order = c.group.hello().order
	if c.group.receivesOnDemand {
		c.stream.Init((*queue.Pair)(c.pair), c.supply)
		return nil
	}
	c.stream.Init((*queue.Pair)(c.pair), nil)
	for i := range c.in.posted {
		if c.in.posted[i], err = c.group.pool.get(minOrder); err != nil {
			return err
		}
		if err := c.post(c.in.posted[i]); err != nil {
			return err
		}
	}
	return nil
}

// supply is a queue.Supplier. What a peer has left behind is bounded by its ring or socket, and
// is taken in any case, so that a blocked Write learns of the end.
func (c *conn) supply(isPeerGone bool) (_ []byte, context any) {
	if c.in.isFull.Load() && !isPeerGone {
		return nil, nil
	}
	b := c.group.pool.getForUnread(demandOrder)
	c.in.supplied.Add(1)
	return b.bytes, b
}

func (c *conn) post(b *buffer) error {
	return c.pair.Receive(nil, []nd.SGE{{Buffer: b.bytes, MemoryRegionToken: b.token}})
}

// Read is for one caller at a time.
func (c *conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		switch {
		case c.closed:
			return 0, c.failure("read", errClosed)
		case len(p) == 0:
			return 0, nil
		case c.reader.expired:
			return 0, c.failure("read", errDeadline)
		case c.in.unread > 0:
			n := c.in.take(p, &c.group.pool)
			c.oweWindow(n)
			if c.report(); c.in.unread < window/2 && c.in.isFull.Load() {
				c.in.isFull.Store(false)
				c.stream.Resume()
			}
			return n, nil
		case c.in.finished, c.in.isShut:
			return 0, io.EOF
		case c.ended != nil:
			c.out.knowsEnd = true
			return 0, c.failure("read", c.ended)
		}
		c.in.blockedRead = p
		c.awaitMessage()
		n := c.in.delivered
		c.in.blockedRead, c.in.delivered = nil, 0
		if n > 0 {
			return n, nil
		}
	}
}

// awaitMessage blocks a Read. A peer that streams on credits stops whenever this process does not
// run. Beside computing goroutines, each sleep would cost their time slices, for a few messages.
func (c *conn) awaitMessage() {
	outlook, before := queue.Unknown, c.in.messages
	if c.isPaced && c.in.streak >= receiveDepth/2 {
		outlook = queue.AtOnce
	}
	if c.block(&c.reader, outlook) {
		c.in.streak = min(c.in.streak, uint(c.in.messages-before))
	}
}

func (c *conn) oweWindow(bytes int) {
	if c.isPaced {
		c.in.owed.window += uint32(bytes)
	}
}

// receive takes a message. It is in the buffer that was supplied, if any, and otherwise
// in the oldest Receive, which is then replaced. An error ends the connection.
func (c *conn) receive(supplied *buffer, length int) error {
	in, pool := &c.in, &c.group.pool
	slot := &in.posted[in.messages%receiveDepth]
	b := cmp.Or(supplied, *slot)
	h := parseHeader(b.header())
	if h.flags&flagOpen != 0 && length >= headerSize {
		pool.put(supplied)
		in.messages++
		return c.receiveOpen(h, length)
	}
	if err := cmp.Or(c.check(h, length-headerSize), c.out.credit(h)); err != nil {
		pool.put(supplied)
		return err
	}
	in.messages++
	if c.closed && length > headerSize { // The peer still writes and may never read our Close, so only a disconnect tells it.
		c.reuse.isKept = false
	}
	in.streak++
	payload := c.deliver(b.bytes[headerSize:length])
	if supplied == nil {
		c.grow(h.wish)
		*slot = in.keepAndReplace(b, payload, pool)
	} else if !in.keep(b, payload, pool) {
		pool.put(b)
	}
	if in.unread >= window && !c.isPaced {
		in.isFull.Store(true)
	}
	if in.finished = in.finished || h.flags != 0; in.finished || length > headerSize {
		c.reader.Wake()
	}
	switch {
	case h.flags&flagClosed != 0 && !c.isReusable():
		return errPeerClosed
	case h.flags&flagClosed != 0: // The peer disconnects, unless it keeps the queue pair.
		in.isPeerClosed = true
		c.writer.Wake()
		c.offerOrReopen()
		return nil
	case !c.isPaced:
		return nil
	case supplied != nil:
		in.owed.receives, in.owed.order = in.owed.receives+1, demandOrder
		return nil
	}
	if in.owed.receives++; in.owed.receives == 1 || (*slot).order < in.owed.order {
		in.owed.order = (*slot).order
	}
	if err := c.post(*slot); err != nil {
		return lost(err)
	}
	return nil
}

func (c *conn) check(h header, payload int) error {
	in := &c.in
	switch room := window - in.unread - int(in.owed.window); {
	case payload < 0:
		return violation("a message has %d bytes, and its header needs %d", payload+headerSize, headerSize)
	case h.flags&^knownFlags != 0:
		return violation("the flags %#x are not of version %d", h.flags&^knownFlags, version)
	case in.owed.receives == receiveDepth:
		return violation("a message came without credit")
	case payload > 0 && in.finished:
		return violation("%d bytes came after the end of the stream", payload)
	case payload > room && c.isPaced:
		return violation("%d bytes came for a window of %d", payload, room)
	}
	return nil
}

// deliver gives a small payload straight to a Read that is blocked, and drops any after
// Close. It returns what is left to keep.
func (c *conn) deliver(payload []byte) []byte {
	switch in := &c.in; {
	case c.closed:
	case in.unread == 0 && len(payload) <= min(len(in.blockedRead)-in.delivered, minOrder.size()):
		in.delivered += copy(in.blockedRead[in.delivered:], payload)
	default:
		return payload
	}
	c.oweWindow(len(payload))
	return nil
}

// grow sizes the next Receives to the peer's wish, until a review shrinks them.
func (c *conn) grow(wish order) {
	if in := &c.in; wish > minOrder {
		in.wish = max(in.wish, min(wish, maxOrder))
		in.order = max(in.order, in.wish)
		c.scheduleReview()
	}
}

func (in *inbound) largestPosted() (largest order) {
	for _, b := range in.posted {
		if b != nil {
			largest = max(largest, b.order)
		}
	}
	return largest
}

func (in *inbound) releasePosted(pool *pool) {
	for _, b := range in.posted {
		pool.put(b)
	}
	clear(in.posted[:])
}
