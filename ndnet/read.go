package ndnet

import (
	"io"

	"github.com/netdirect-go/netdirect/nd"
)

const (
	receiveDepth = 16
	window       = 1 << 20
	// After this many messages, Receives shrink to what the largest of them wished.
	shrinkInterval = 64
)

var ourHello = hello{version: version, receives: receiveDepth, order: minOrder, window: window}

// inbound is the receiving half of a connection.
type inbound struct {
	posted   [receiveDepth]*buffer // a ring that is always full
	messages uint                  // that have arrived
	order    order                 // for the next Receive
	wish     order                 // the highest since the last shrinking

	first, last *buffer // with unread payload
	unread      int
	finished    bool // the peer will write no more

	owed header // what the next message gives back
}

func (c *conn) postFirstReceives() (err error) {
	c.in.order = minOrder
	for i := range c.in.posted {
		if c.in.posted[i], err = c.hub.conns.pool.get(minOrder); err != nil {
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
			n := c.in.take(p, &c.hub.conns.pool)
			c.report()
			return n, nil
		case c.in.finished:
			return 0, io.EOF
		case c.ended != nil:
			return 0, c.failure("read", c.ended)
		}
		c.block(&c.reader)
	}
}

func (in *inbound) take(p []byte, pool *pool) (n int) {
	for b := in.first; b != nil && n < len(p); b = in.first {
		copied := copy(p[n:], b.bytes[b.start:b.end])
		if n, b.start = n+copied, b.start+copied; b.start == b.end {
			in.first = b.next
			pool.put(b)
		}
	}
	if in.first == nil {
		in.last = nil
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
	in.adapt(h.wish)
	*slot = in.keep(*slot, length, &c.hub.conns.pool)
	if in.finished = in.finished || h.flags != 0; in.finished || in.unread > 0 {
		c.poller.unblock(&c.reader.waiter)
	}
	if h.flags&flagClosed != 0 {
		return errPeerClosed
	}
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

// adapt sizes the Receives to the peer's Writes: up at once, and down in time.
func (in *inbound) adapt(wish order) {
	in.wish = max(in.wish, min(wish, maxOrder), minOrder)
	in.order = max(in.order, in.wish)
	if in.messages++; in.messages%shrinkInterval == 0 {
		in.order, in.wish = in.wish, 0
	}
}

// keep queues the payload of b for Read, and returns the buffer to post next.
func (in *inbound) keep(b *buffer, length int, pool *pool) *buffer {
	payload := b.bytes[headerSize:length]
	in.unread += len(payload)
	// Packing keeps the memory in proportion to the bytes, however small the messages.
	if last := in.last; last != nil && len(payload) <= len(last.bytes)-last.end {
		last.end += copy(last.bytes[last.end:], payload)
		payload = nil
	}
	if len(payload) == 0 && b.order == in.order {
		return b
	}
	next, err := pool.get(in.order)
	if err != nil { // no more memory can be registered, so the payload moves out
		if next = b; len(payload) > 0 {
			b = &buffer{bytes: make([]byte, len(b.bytes))}
			copy(b.bytes[headerSize:], payload)
		}
	}
	if len(payload) > 0 {
		in.enqueue(b, length)
	} else if next != b {
		pool.put(b)
	}
	return next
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

func (in *inbound) releaseBuffers(pool *pool) {
	for _, b := range in.posted {
		pool.put(b)
	}
	for b := in.first; b != nil; b = in.first {
		in.first = b.next
		pool.put(b)
	}
	*in = inbound{}
}
