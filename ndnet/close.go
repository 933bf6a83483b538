package ndnet

import (
	"errors"
	"time"

	"github.com/netdirect-go/netdirect/internal/core/queue"
)

const (
	// backgroundTime bounds the life of a connection after its Close has returned.
	backgroundTime = time.Minute
	// departureTime bounds Close's wait for its own last message to leave. Without that
	// message, the peer would take an exit of this process for a reset.
	departureTime = 100 * time.Millisecond
	// adapterIdleTime is how long an adapter stays open for the next Dial.
	adapterIdleTime = 50 * time.Millisecond
)

// CloseRead has Read return io.EOF where it would block, as TCP does on Linux. The peer hears nothing.
func (c *conn) CloseRead() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.failure("close", errClosed)
	}
	c.in.isShut = true
	c.reader.Wake()
	return nil
}

// CloseWrite ends the stream to the peer, whose Read returns io.EOF after the rest.
func (c *conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.failure("close", errClosed)
	}
	c.finishWriting(flagFinished)
	return nil
}

// finishWriting tells the peer as soon as it can, and fails a Write that is under way.
func (c *conn) finishWriting(with flags) {
	c.out.flags |= with
	c.report()
	c.writer.Wake()
}

// Close is for a connection that no call is using.
func (c *conn) Close() error {
	c.close(func() {})
	return nil
}

// close is called once. It ends the calls that are under way, and has awaitCalls wait for their return.
func (c *conn) close(awaitCalls func()) {
	c.mu.Lock()
	c.closed, c.reuse.isKept = true, c.mayKeep()
	if c.in.isPeerClosed && !c.reuse.isKept {
		c.end(errPeerClosed)
	}
	isStalled := c.out.hasUnsentPayload()
	c.in.dropUnread(&c.group.pool)
	c.finishWriting(flagFinished | flagClosed)
	c.reader.Wake()
	c.mu.Unlock()

	awaitCalls()
	if c.awaitDeparture(isStalled) {
		c.release()
	}
}

// awaitDeparture reports whether the connection has ended. If not, it goes on in the background.
func (c *conn) awaitDeparture(isStalled bool) (hasEnded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.endIfDeparted(); !isStalled && !c.maySafelyExit() {
		c.setDeadline(&c.writer, time.Now().Add(departureTime))
		for !c.maySafelyExit() && !c.writer.expired {
			c.block(&c.writer, queue.Unknown)
		}
	}
	c.reuse.isKept = c.reuse.isKept && c.out.hasDeparted()
	switch {
	case c.ended != nil:
		return true
	case c.reuse.isKept:
		c.keep()
	default:
		counters.closing.Add(1)
		c.background = time.AfterFunc(backgroundTime, func() {
			c.release()
			counters.closing.Add(-1)
		})
	}
	c.stream.Resume()
	return false
}

func (out *outbound) hasDeparted() bool {
	return out.announced&flagClosed != 0 && out.retired == out.posted
}

// endIfDeparted ends a closed connection once its last message has left. Over a TCP socket, credits
// that arrive after the end would reset it, and lose what it still holds. There the peer ends it.
func (c *conn) endIfDeparted() {
	if c.out.hasDeparted() && !c.reuse.isKept && (!c.isPaced || !c.group.sendsToSocket) {
		c.end(errClosed)
	}
}

// maySafelyExit reports whether the peer of a closed connection gets all without this process.
// A socket sends small messages at once, but may hold a large one until its credit is back.
func (c *conn) maySafelyExit() bool {
	out := &c.out
	return c.ended != nil || out.hasDeparted() && out.lastLarge+out.creditsOut() <= out.posted
}

// release frees all that the connection holds. If the peer has not been told of
// a Close, it sees a reset.
func (c *conn) release() {
	c.mu.Lock()
	c.end(errClosed)
	c.setDeadline(&c.reader, time.Time{})
	c.setDeadline(&c.writer, time.Time{})
	established := c.established
	reusedPorts.free(c.reuse.port)
	if c.out.hasUnsentPayload() && !errors.Is(c.ended, errPeerClosed) {
		counters.lossyCloses.Add(1)
	}
	c.mu.Unlock()

	// Closing these fails only if the device is gone, and frees them even so.
	if c.connector != nil {
		c.connector.Close()
	}
	if c.pair != nil {
		c.pair.Close()
	}

	c.mu.Lock()
	c.in.releasePosted(&c.group.pool)
	c.in.dropUnread(&c.group.pool)
	c.out.releaseBuffers(&c.group.pool)
	c.mu.Unlock()
	if established {
		counters.connections.Add(-1)
	}
	if last := c.group.remove(c); last && established {
		time.AfterFunc(adapterIdleTime, c.adapter.Release)
	} else {
		c.adapter.Release()
	}
}
