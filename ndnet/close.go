package ndnet

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/netdirect-go/netdirect/nd"
)

// LingerInBackground is a Linger for a [Dialer] or [ListenConfig] with which Close
// returns at once, as TCP's does. The rest of the data is delivered in the
// background, for up to a minute and while this process runs. If that fails, only
// [Stats] tells.
const LingerInBackground time.Duration = -1

const (
	defaultLinger = 5 * time.Second
	// backgroundTime bounds the life of a connection after its Close has returned.
	backgroundTime = time.Minute
	// departureTime bounds Close's wait for this side's adapter to send the last message.
	departureTime = 100 * time.Millisecond
	// adapterIdleTime is how long an adapter stays open for the next Dial.
	adapterIdleTime = 50 * time.Millisecond
)

// CloseWrite ends the stream to the peer, whose Read returns io.EOF after the rest.
func (c *conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.failure("close", errClosed)
	}
	c.finishWriting()
	return nil
}

// finishWriting tells the peer as soon as there is credit, and fails a Write that
// is under way.
func (c *conn) finishWriting() {
	c.out.flags |= flagFinished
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
	unconfirmed := c.out.unconfirmed
	c.finishWriting()
	c.poller.unblock(&c.reader.waiter)
	c.mu.Unlock()

	ended, err := c.linger(unconfirmed)
	if ended {
		c.release()
	}
	if err != nil {
		return c.failure("close", err)
	}
	return nil
}

// linger is the wait of Close. Unless the connection has ended by then, it goes on
// in the background.
func (c *conn) linger(unconfirmed bool) (ended bool, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch limit := cmp.Or(c.lingerTime, defaultLinger); {
	case limit < 0:
	case unconfirmed:
		c.awaitEnd(limit, func() bool { return false })
		if c.out.unconfirmed {
			c.end(newError(nd.IOTimeout, "the peer's process did not confirm within %v (see Linger)", limit))
		}
	default:
		// The program may exit next, which the peer must not take for a reset.
		c.awaitEnd(min(limit, departureTime), c.lastMessageHasLeft)
	}
	if c.ended != nil {
		return true, c.loss()
	}
	c.finishInBackground()
	return false, nil
}

// awaitEnd returns when the connection has ended, limit has passed, or enough says so.
func (c *conn) awaitEnd(limit time.Duration, enough func() bool) {
	if c.ended != nil || enough() {
		return
	}
	c.setDeadline(&c.writer, time.Now().Add(limit))
	for c.ended == nil && !c.writer.expired && !enough() {
		c.block(&c.writer)
	}
}

// lastMessageHasLeft reports whether the news of the Close would outlive this process.
func (c *conn) lastMessageHasLeft() bool {
	return c.out.announced&flagClosed != 0 && (c.group.postDelivers || c.out.retired == c.out.posted)
}

// loss returns an error if the connection has ended while the peer may lack data.
// A peer that has closed wants no more.
func (c *conn) loss() error {
	if !c.out.unconfirmed || errors.Is(c.ended, errPeerClosed) {
		return nil
	}
	counters.lossyCloses.Add(1)
	return fmt.Errorf("the peer may lack the end of the data: %w", c.ended)
}

// finishInBackground has the connection released once it ends, which it does when
// the peer has the news of the Close, or after backgroundTime.
func (c *conn) finishInBackground() {
	counters.closing.Add(1)
	c.background = time.AfterFunc(backgroundTime, func() {
		c.mu.Lock()
		c.end(errClosed)
		_ = c.loss() // which counts it
		c.mu.Unlock()
		c.release()
		counters.closing.Add(-1)
	})
}

// release frees all that the connection holds. If the peer has not been told of
// a Close, it sees a reset.
func (c *conn) release() {
	c.mu.Lock()
	c.end(errClosed)
	c.setDeadline(&c.reader, time.Time{})
	c.setDeadline(&c.writer, time.Time{})
	established := c.established
	c.mu.Unlock()

	// Closing these fails only if the device is gone, and frees them even so.
	if c.connector != nil {
		c.connector.Close()
	}
	if c.pair != nil {
		c.pair.Close()
	}

	c.mu.Lock()
	c.in.releaseBuffers(&c.group.pool)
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
