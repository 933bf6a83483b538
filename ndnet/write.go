package ndnet

import "github.com/netdirect-go/netdirect/nd"

const (
	sendDepth = 16
	// An inline Send needs no result, but now and then one has to free the queue.
	signalInterval = sendDepth / 2
)

// outbound is the sending half of a connection.
type outbound struct {
	peer       hello
	inlineSize int

	// The orders of the peer's Receives, oldest first: a ring that uint8 wraps.
	orders  [256]order
	oldest  uint8
	credits uint8
	window  int

	sends           [sendDepth]send // a ring
	posted, retired uint

	flags, announced flags
	header           [headerSize]byte
}

// A send is a Send that may not have finished.
type send struct {
	buffer *buffer // nil if inline
	silent bool
}

// credit takes what a message of the peer gives back.
func (out *outbound) credit(h header) error {
	switch {
	case h.receives > out.peer.receives-out.credits:
		return violation("it granted %d Receives on top of %d, and has only %d", h.receives, out.credits, out.peer.receives)
	case h.receives > 0 && !h.order.valid():
		return violation("it granted Receives of order %d, outside %d to %d", h.order, minWireOrder, maxWireOrder)
	case int(h.window) > int(out.peer.window)-out.window:
		return violation("it granted %d bytes on top of %d, and has a window of %d", h.window, out.window, out.peer.window)
	}
	for range h.receives {
		out.orders[out.oldest+out.credits] = h.order
		out.credits++
	}
	out.window += int(h.window)
	return nil
}

// canSend reports whether a message may go, and leave so many credits.
func (out *outbound) canSend(reserve uint8) bool {
	return out.credits > reserve && out.posted-out.retired < sendDepth
}

func (out *outbound) canWrite() bool { return out.window > 0 && out.canSend(1) }

// Write implements net.Conn.
func (c *conn) Write(p []byte) (n int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	wish := min(orderFor(max(len(p), 1)), maxWireOrder)
	for {
		sent, err := c.writeMessage(p[n:], wish)
		if err != nil {
			return n, c.failure("write", err)
		}
		if n += sent; n == len(p) {
			return n, nil
		}
	}
}

// writeMessage sends as much of p as one message holds.
func (c *conn) writeMessage(p []byte, wish order) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for out := &c.out; ; c.block(&c.writer) {
		switch {
		case c.closed:
			return 0, errClosed
		case c.writer.expired:
			return 0, errDeadline
		case out.flags != 0:
			return 0, errFinished
		case c.ended != nil:
			return 0, c.ended
		case len(p) == 0:
			return 0, nil
		case !out.canWrite():
			continue
		}
		n, err := c.send(p[:min(len(p), out.window, out.orders[out.oldest].size())], wish)
		// If memory is short, a Send that finishes will return some.
		if err == nil || c.ended != nil || !out.holdsBuffer() {
			return n, err
		}
	}
}

// report sends a message without payload if the peer needs one. The last credit
// is kept for giving credits back, so the two sides cannot wait for each other.
func (c *conn) report() {
	owed, out := &c.in.owed, &c.out
	var reserve uint8
	switch {
	case c.ended != nil, out.announced&flagClosed != 0:
		return
	case owed.receives >= receiveDepth/2:
	case owed.window >= window/4, out.flags != out.announced:
		reserve = 1
	default:
		return
	}
	if out.canSend(reserve) {
		if _, err := c.send(nil, 0); err != nil {
			c.end(lost(err))
		}
	}
}

// send posts one message, and returns how much of payload it took: all, unless
// memory is short. A failure to post ends the connection.
func (c *conn) send(payload []byte, wish order) (n int, err error) {
	out := &c.out
	h := c.in.owed
	h.flags, h.wish = out.flags, wish
	var s send
	if headerSize+len(payload) <= out.inlineSize {
		flags := nd.OpInline
		if s.silent = out.posted%signalInterval != 0; s.silent {
			flags |= nd.OpSilentSuccess
		}
		h.put(&out.header)
		n, err = len(payload), c.pair.Send(nil, []nd.SGE{{Buffer: out.header[:]}, {Buffer: payload}}, flags)
	} else {
		if s.buffer, err = c.hub.pool.get(min(orderFor(max(len(payload), minOrder.size())), maxOrder)); err != nil {
			return 0, err
		}
		b := s.buffer
		h.put(b.header())
		n = copy(b.bytes[headerSize:], payload)
		err = c.pair.Send(nil, []nd.SGE{{Buffer: b.bytes[:headerSize+n], MemoryRegionToken: b.token}}, 0)
	}
	out.sends[out.posted%sendDepth] = s
	out.posted++
	if err != nil {
		c.end(lost(err))
		return 0, c.ended
	}
	out.oldest++
	out.credits--
	out.window -= n
	out.announced, c.in.owed = out.flags, header{}
	return n, nil
}

// retireSends acts on the result of a Send, which stands for the silent ones before it.
func (c *conn) retireSends() {
	for out, silent := &c.out, true; silent; out.retired++ {
		s := &out.sends[out.retired%sendDepth]
		c.hub.pool.put(s.buffer)
		silent, *s = s.silent, send{}
	}
}

func (out *outbound) holdsBuffer() bool {
	for _, s := range out.sends {
		if s.buffer != nil {
			return true
		}
	}
	return false
}

func (out *outbound) releaseBuffers(pool *pool) {
	for _, s := range out.sends {
		pool.put(s.buffer)
	}
	clear(out.sends[:])
}
