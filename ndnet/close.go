package ndnet

import (
	"errors"
	"time"

	"github.com/netdirect-go/netdirect/nd"
)

// lingerTime bounds Close's wait for the peer's process.
const lingerTime = 5 * time.Second

// CloseWrite ends the stream to the peer, whose Read returns io.EOF after the rest.
func (c *conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.failure("close", errClosed)
	}
	c.announce(flagFinished)
	return nil
}

// announce tells the peer of flags as soon as there is credit, and fails a Write
// that is under way.
func (c *conn) announce(f flags) {
	c.out.flags |= f
	c.report()
	c.poller.unblock(&c.writer.waiter)
}

// Close implements net.Conn.
func (c *conn) Close() error {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return c.failure("close", errClosed)
	}
	c.closed = true
	endedBefore := c.ended != nil
	c.announce(flagFinished | flagClosed)
	c.poller.unblock(&c.reader.waiter)
	c.mu.Unlock()

	err := c.linger(endedBefore)
	if c.release(); err != nil {
		return c.failure("close", err)
	}
	return nil
}

// linger waits for the peer to disconnect, which it does once it has every message.
// An end that came before Close is for Read and Write to report.
func (c *conn) linger(endedBefore bool) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setDeadline(&c.writer, time.Now().Add(lingerTime))
	for c.ended == nil && !c.writer.expired {
		c.block(&c.writer)
	}
	switch {
	case c.ended == nil:
		return newError(nd.IOTimeout, "the peer's process did not confirm within %v, so it may lack the end of the data", lingerTime)
	case endedBefore, errors.Is(c.ended, errPeerClosed), c.confirmed:
		return nil
	}
	return c.ended
}

// release frees all that the connection holds. If the peer has not been told of
// a Close, it sees a reset.
func (c *conn) release() {
	c.mu.Lock()
	c.end(errClosed)
	c.setDeadline(&c.reader, time.Time{})
	c.setDeadline(&c.writer, time.Time{})
	c.mu.Unlock()

	// Closing these fails only if the device is gone, and frees them even so.
	if c.connector != nil {
		c.connector.Close()
	}
	if c.pair != nil {
		c.pair.Close()
	}
	c.hub.conns.remove(c)

	c.mu.Lock()
	c.in.releaseBuffers(&c.hub.conns.pool)
	c.out.releaseBuffers(&c.hub.conns.pool)
	c.mu.Unlock()
	c.hub.conns.pool.trim()
	c.hub.release()
}
