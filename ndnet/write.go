package ndnet

import "github.com/netdirect-go/netdirect/nd"

const (
	sendDepth = 16
	// An inline Send needs no result, but now and then one has to free the queue.
	signalInterval = sendDepth / 2
	// chainSize bounds the bytes of one doorbell, which on iwarp is a system call.
	chainSize = 256 << 10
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
	lastPayload     uint // what posted was after the last message with payload
	unconfirmed     bool // the peer's process is not known to have that message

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
	if out.posted-out.lastPayload >= out.outstanding() {
		out.unconfirmed = false
	}
	return nil
}

// outstanding returns how many credits the peer has not given back.
func (out *outbound) outstanding() uint { return uint(out.peer.receives - out.credits) }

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
		sent, err := c.writeSome(p[n:], wish)
		if err != nil {
			return n, c.failure("write", err)
		}
		if n += sent; n == len(p) {
			return n, nil
		}
	}
}

// writeSome sends the start of p, once it may.
func (c *conn) writeSome(p []byte, wish order) (int, error) {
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
		case out.window == 0:
			counters.windowStalls.Add(1)
			continue
		case !out.canWrite():
			counters.creditStalls.Add(1)
			continue
		}
		n, err := c.send(p[:min(len(p), chainSize)], wish)
		// If memory is short, a Send that finishes will return some.
		if err == nil || c.ended != nil || !out.holdsBuffer() {
			return n, err
		}
	}
}

// send posts one message, and then more for as much of payload as it may. A
// failure to post ends the connection; a lack of memory does not.
func (c *conn) send(payload []byte, wish order) (n int, err error) {
	out := &c.out
	if headerSize+len(payload) <= out.inlineSize && len(payload) <= out.room() {
		closeAwaits := out.flags&flagClosed != 0 && !c.group.postDelivers
		flags, silent := nd.OpInline, (out.posted+1)%signalInterval != 0 && !closeAwaits
		if silent {
			flags |= nd.OpSilentSuccess
		}
		c.spend(send{silent: silent}, len(payload), wish).put(&out.header)
		return c.posted(len(payload), c.pair.Send(nil, []nd.SGE{{Buffer: out.header[:]}, {Buffer: payload}}, flags))
	}
	b, err := c.sendBuffer(len(payload))
	if fits := min(len(payload), out.room(), out.inlineSize-headerSize); err != nil && fits > 0 && !out.holdsBuffer() {
		return c.send(payload[:fits], wish) // slow, but needs no registered memory
	} else if err != nil {
		return 0, err
	}
	for b != nil && err == nil {
		size := copy(b.bytes[headerSize:], payload[n:min(len(payload), n+out.room())])
		c.spend(send{buffer: b}, size, wish).put(b.header())
		message, flags := nd.SGE{Buffer: b.bytes[:headerSize+size], MemoryRegionToken: b.token}, nd.OpFlags(0)
		if n, b = n+size, nil; n < len(payload) && out.canWrite() {
			if b, _ = c.sendBuffer(len(payload) - n); b != nil { // only then is another post certain
				flags = nd.OpDefer
			}
		}
		err = c.pair.Send(nil, []nd.SGE{message}, flags)
	}
	c.group.pool.put(b)
	return c.posted(n, err)
}

// room returns how much payload the next message may have.
func (out *outbound) room() int { return min(out.window, out.orders[out.oldest].size()) }

func (c *conn) sendBuffer(payload int) (*buffer, error) {
	return c.group.pool.get(min(orderFor(max(min(payload, c.out.room()), minOrder.size())), maxOrder))
}

// spend accounts for a message, and returns its header.
func (c *conn) spend(s send, payload int, wish order) header {
	out, h := &c.out, c.in.owed
	h.flags, h.wish = out.flags, wish
	out.sends[out.posted%sendDepth] = s
	out.posted++
	out.oldest++
	out.credits--
	out.window -= payload
	out.announced, c.in.owed, c.in.confirmation = out.flags, header{}, confirmationNone
	if payload > 0 {
		out.lastPayload, out.unconfirmed = out.posted, true
	}
	return h
}

func (c *conn) posted(n int, err error) (int, error) {
	if err != nil {
		c.end(lost(err))
		return 0, c.ended
	}
	return n, nil
}

// retireSends acts on the result of a Send, which stands for the silent ones before it.
func (c *conn) retireSends() {
	for out, silent := &c.out, true; silent; out.retired++ {
		s := &out.sends[out.retired%sendDepth]
		c.group.pool.put(s.buffer)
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
