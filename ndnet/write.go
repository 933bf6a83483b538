package ndnet

import (
	"cmp"
	"errors"

	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	sendDepth = 16
	// chainSize bounds the bytes of one doorbell, which on iwarp is a system call.
	chainSize = 256 << 10
	// maxUnheard is how much a Write may have left, and still succeed after the peer has gone.
	maxUnheard = 64 << 10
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
	wish    order // for the peer's Receives

	sends           [sendDepth]send // a ring
	posted, retired uint
	probes          uint // under way: 0 or 1
	lastPayload     uint // what posted was after the last message with payload
	lastLarge       uint // and after the last with more than a small buffer holds
	knowsEnd        bool // the program has had a chance to learn that the peer has left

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

// creditsOut returns how many credits the peer has not given back.
func (out *outbound) creditsOut() uint { return uint(out.peer.receives - out.credits) }

func (out *outbound) outstandingRequests() uint { return out.posted - out.retired + out.probes }

// canSend reports whether a message may go, and leave so many credits.
func (out *outbound) canSend(reserve uint8) bool {
	return out.credits > reserve && out.outstandingRequests() < sendDepth
}

func (out *outbound) canWrite() bool { return out.window > 0 && out.canSend(1) }

// hasUnsentPayload reports whether any still depends on this process.
func (out *outbound) hasUnsentPayload() bool { return out.lastPayload > out.retired }

// Write is for one caller at a time. It returns once p no longer depends on this process.
func (c *conn) Write(p []byte) (n int, err error) {
	for isDone := false; !isDone && err == nil; {
		n, isDone, err = c.writeSome(p, n)
	}
	if err != nil {
		return n, c.failure("write", err)
	}
	return n, nil
}

// writeSome goes on with p from n, and returns how far it has got. It holds the lock for one step,
// so that a long Write holds up no Read.
func (c *conn) writeSome(p []byte, n int) (_ int, isDone bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	out := &c.out
	if n == 0 {
		out.wish = orderFor(max(len(p)/(receiveDepth/2), 1))
	}
	switch {
	case n > 0 && n == len(p) && !out.hasUnsentPayload():
		return n, true, nil
	case c.closed:
		return n, false, errClosed
	case c.writer.expired:
		return n, false, errDeadline
	case out.flags != 0:
		return n, false, errFinished
	case c.ended != nil || c.in.isPeerClosed:
		return c.writeAfterEnd(p, n)
	case len(p) == 0:
		return 0, true, nil
	case n < len(p) && out.canWrite():
		sent, err := c.send(p[n:min(len(p), n+chainSize)])
		if n += sent; err == nil || c.ended != nil {
			return n, n == len(p) && !out.hasUnsentPayload(), nil
		} else if !out.holdsBuffer() { // If memory is short, a Send that finishes will return some.
			return n, false, err
		}
	case c.waitsForRead():
		counters.windowStalls.Add(1)
	case n < len(p):
		counters.creditStalls.Add(1)
		out.wish = max(out.wish, orderFor(len(p)))
	}
	c.block(&c.writer, queue.Unknown)
	return n, false, nil
}

// waitsForRead reports whether a Write that cannot go on is held up by unread bytes.
func (c *conn) waitsForRead() bool { return c.out.window == 0 || !c.isPaced }

// writeAfterEnd lets the first Write after the peer has left succeed, as it does over TCP. So a
// program that writes before it reads, such as a TLS server, still gets what the peer has sent.
func (c *conn) writeAfterEnd(p []byte, n int) (_ int, isDone bool, _ error) {
	cause := cmp.Or[error](c.ended, errPeerClosed)
	hasLeft := errors.Is(cause, errPeerClosed) || isLost(cause) && nd.StatusOf(cause) != nd.IOTimeout
	isFirst := !c.out.knowsEnd
	if c.out.knowsEnd = true; hasLeft && isFirst && len(p)-n <= maxUnheard {
		return len(p), true, nil
	}
	return n, false, cause
}

// send posts one message, and then more for as much of payload as it may. A
// failure to post ends the connection; a lack of memory does not.
func (c *conn) send(payload []byte) (n int, err error) {
	out := &c.out
	wasIdle := out.posted == out.retired
	if headerSize+len(payload) <= out.inlineSize && len(payload) <= out.room() {
		c.spend(send{}, len(payload)).put(&out.header)
		return len(payload), c.postSend([]nd.SGE{{Buffer: out.header[:]}, {Buffer: payload}}, nd.OpInline, wasIdle)
	}
	b, err := c.sendBuffer(len(payload))
	if fits := min(len(payload), out.room(), out.inlineSize-headerSize); err != nil && fits > 0 && !out.holdsBuffer() {
		return c.send(payload[:fits]) // slow, but needs no registered memory
	}
	for b != nil && err == nil {
		size := copy(b.bytes[headerSize:], payload[n:min(len(payload), n+out.room())])
		c.spend(send{buffer: b}, size).put(b.header())
		message, flags := nd.SGE{Buffer: b.bytes[:headerSize+size], MemoryRegionToken: b.token}, nd.OpFlags(0)
		if n, b = n+size, nil; n < len(payload) && out.canWrite() {
			if b, _ = c.sendBuffer(len(payload) - n); b != nil { // only then is another post certain
				flags, out.sends[(out.posted-1)%sendDepth].silent = nd.OpDefer|nd.OpSilentSuccess, true
			}
		}
		err = c.postSend([]nd.SGE{message}, flags, wasIdle && b == nil)
	}
	c.group.pool.put(b)
	return n, err
}

// postSend may skip the result only if no other is due, since results are matched by their order.
func (c *conn) postSend(message []nd.SGE, flags nd.OpFlags, skipsResult bool) error {
	isDone, err := c.stream.Send(message, flags, skipsResult)
	if err != nil {
		c.end(lost(err))
	} else if isDone {
		c.retireSends()
	}
	return err
}

// room returns how much payload the next message may have.
func (out *outbound) room() int { return min(out.window, out.orders[out.oldest].size()) }

func (c *conn) sendBuffer(payload int) (*buffer, error) {
	return c.group.pool.get(min(orderFor(max(min(payload, c.out.room()), minOrder.size())), maxOrder))
}

// spend accounts for a message, and returns its header.
func (c *conn) spend(s send, payload int) header {
	out, h := &c.out, c.in.owed
	h.flags, out.announced, c.in.owed = out.flags, out.flags, header{}
	out.sends[out.posted%sendDepth] = s
	if out.posted++; payload > 0 {
		out.lastPayload, h.wish, c.in.streak = out.posted, min(out.wish, maxWireOrder), 0
	}
	if payload > minOrder.size() {
		out.lastLarge = out.posted
	}
	if c.isPaced {
		out.oldest++
		out.credits--
		out.window -= payload
	}
	return h
}

// retireSends acts on the success of a Send, which stands for the silent ones before it.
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
