package ndnet

import (
	"io"

	"github.com/netdirect-go/netdirect/nd"
)

const (
	receiveDepth = 16
	window       = 1 << 20
	// unreadOrder is the least order of a buffer for unread bytes.
	unreadOrder = minOrder + 1
)

var ourHello = hello{receives: receiveDepth, order: minOrder, window: window}

// inbound is the receiving half of a connection.
type inbound struct {
	posted   [receiveDepth]*buffer // a ring that is always full
	messages uint64                // that have arrived
	order    order                 // for the next Receive
	wish     order                 // the highest since the last review

	first, last *buffer // with unread payload
	unread      int
	finished    bool // the peer will write no more

	// A small payload goes straight to a Read that is blocked. These are its buffer,
	// and how much of that is filled.
	blockedRead []byte
	delivered   int

	owed         header // what the next message gives back
	confirmation confirmation
}

func (c *conn) postFirstReceives() (err error) {
	c.in.order = minOrder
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

func (c *conn) post(b *buffer) error {
	return c.pair.Receive(nil, []nd.SGE{{Buffer: b.bytes, MemoryRegionToken: b.token}})
}

// Read implements net.Conn.
func (c *conn) Read(p []byte) (int, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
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
			c.report()
			return n, nil
		case c.in.finished:
			return 0, io.EOF
		case c.ended != nil:
			return 0, c.failure("read", c.ended)
		}
		c.in.blockedRead = p
		c.block(&c.reader)
		n := c.in.delivered
		c.in.blockedRead, c.in.delivered = nil, 0
		if n > 0 {
			return n, nil
		}
	}
}

func (in *inbound) take(p []byte, pool *pool) (n int) {
	for b := in.first; b != nil && n < len(p); b = in.first {
		copied := copy(p[n:], b.bytes[b.start:b.end])
		if n, b.start = n+copied, b.start+copied; b.start == b.end {
			in.dequeue(pool)
		}
	}
	in.unread -= n
	in.owed.window += uint32(n)
	return n
}

// receive takes the message in the oldest Receive, and posts another. An error
// ends the connection.
func (c *conn) receive(length int) error {
	if length < headerSize {
		return violation("a message has %d bytes, and its header needs %d", length, headerSize)
	}
	in := &c.in
	slot := &in.posted[in.messages%receiveDepth]
	h := parseHeader((*slot).header())
	if err := in.check(h, length-headerSize); err != nil {
		return err
	}
	if err := c.out.credit(h); err != nil {
		return err
	}
	in.messages++
	c.grow(h.wish)
	*slot = in.keep(*slot, length, &c.group.pool)
	if in.finished = in.finished || h.flags != 0; in.finished || length > headerSize {
		c.poller.unblock(&c.reader.waiter)
	}
	if h.flags&flagClosed != 0 {
		return errPeerClosed
	}
	c.oweConfirmation(length > headerSize)
	if in.owed.receives++; in.owed.receives == 1 || (*slot).order < in.owed.order {
		in.owed.order = (*slot).order
	}
	if err := c.post(*slot); err != nil {
		return lost(err)
	}
	return nil
}

func (in *inbound) check(h header, payload int) error {
	switch room := window - in.unread - int(in.owed.window); {
	case h.flags&^knownFlags != 0:
		return violation("the flags %#x are not of version %d", h.flags&^knownFlags, version)
	case in.owed.receives == receiveDepth:
		return violation("a message came without credit")
	case payload > 0 && in.finished:
		return violation("%d bytes came after the end of the stream", payload)
	case payload > room:
		return violation("%d bytes came for a window of %d", payload, room)
	}
	return nil
}

// grow sizes the next Receives to the peer's Writes, until a review shrinks them.
func (c *conn) grow(wish order) {
	if in := &c.in; wish > minOrder {
		in.wish = max(in.wish, min(wish, maxOrder))
		in.order = max(in.order, in.wish)
		c.scheduleReview()
	}
}

func (in *inbound) largestPosted() (largest order) {
	for _, b := range in.posted {
		largest = max(largest, b.order)
	}
	return largest
}

// keep queues the payload of b for Read, and returns the buffer to post next.
// A payload that is small, or fits behind the last, is copied. That keeps the memory
// in proportion to the bytes, and the small buffers for Sends and Receives.
func (in *inbound) keep(b *buffer, length int, pool *pool) *buffer {
	payload := b.bytes[headerSize:length]
	if in.unread == 0 && len(payload) <= min(len(in.blockedRead)-in.delivered, minOrder.size()) {
		in.delivered += copy(in.blockedRead[in.delivered:], payload)
		in.owed.window += uint32(len(payload))
		payload = nil
	}
	in.unread += len(payload)
	stays := len(payload) > max(in.spare(), minOrder.size())
	if !stays {
		in.pack(payload, pool)
		if b.order == in.order {
			return b
		}
	}
	next, err := pool.getForReceive(in.order)
	switch {
	case err != nil && stays: // no more memory can be registered
		in.pack(payload, pool)
		return b
	case err != nil:
		return b
	case stays:
		in.enqueue(b, length)
	default:
		pool.put(b)
	}
	return next
}

// spare returns the room behind the last unread byte.
func (in *inbound) spare() int {
	if in.last == nil {
		return 0
	}
	return len(in.last.bytes) - in.last.end
}

// pack queues a copy of payload.
func (in *inbound) pack(payload []byte, pool *pool) {
	if len(payload) > in.spare() {
		in.enqueue(pool.getForUnread(max(orderFor(len(payload)), unreadOrder)), headerSize)
	}
	if last := in.last; last != nil {
		last.end += copy(last.bytes[last.end:], payload)
	}
}

func (in *inbound) enqueue(b *buffer, length int) {
	b.start, b.end = headerSize, length
	if in.last == nil {
		in.first = b
	} else {
		in.last.next = b
	}
	in.last = b
}

func (in *inbound) dequeue(pool *pool) {
	b := in.first
	in.first, b.next = b.next, nil
	if in.first == nil {
		in.last = nil
	}
	pool.put(b)
}

func (in *inbound) releasePosted(pool *pool) {
	for _, b := range in.posted {
		pool.put(b)
	}
	clear(in.posted[:])
}

func (in *inbound) releaseBuffers(pool *pool) {
	in.releasePosted(pool)
	for in.first != nil {
		in.dequeue(pool)
	}
	in.unread = 0
}
